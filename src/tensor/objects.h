#pragma once

#include <deque>
#include <unordered_map>

#include "ferrule/model_limits.h"
#include "ferrule/objects.h"

// An *object* is a string, or an item of a sequence. A tensor of objects holds int64 *handles*, so it can be viewed,
// gathered and joined like any other, and lie in the arena. What a handle means depends on where the tensor is:
//
//     a caller's tensor  --take_in-->  the run's tensors  --give_out-->  a caller's tensor
//     its own ObjectTable              the one RunObjects                its own ObjectTable
namespace ferrule {

inline bool holds_objects(const ElementType& type) { return type.data_type() >= DataType::String; }

/// What the handles of a caller's tensor stand for.
class ObjectTable {
 public:
  std::vector<std::string> strings;
  std::vector<Tensor> items;

  /// Null if the tensor has none.
  static std::shared_ptr<const ObjectTable> of(const Tensor& tensor);
  /// Gives a table to a tensor and its later views.
  static Tensor attach(std::shared_ptr<const ObjectTable> table, Tensor handles);
};

/// The objects of one run. Equal strings have equal handles, and the empty string has 0.
class RunObjects {
 public:
  explicit RunObjects(const Limits& limits) : limits_(limits) {}

  int64_t add(std::string_view string);
  int64_t add(Tensor item);
  /// Fails if there is none.
  std::string_view string(int64_t handle) const;

  /// Writes this run's handles for the strings of a caller's tensor.
  void take_in(const Tensor& given, int64_t* handles);
  /// A tensor for the caller, with the objects that these handles stand for.
  Tensor give_out(const Tensor& handles) const;
  void clear();

 private:
  void spend(size_t bytes);

  const Limits& limits_;
  double bytes_ = 0;
  /// A deque keeps its strings in place, and the map views them. It is made on first use, since even an empty one
  /// allocates.
  std::unique_ptr<std::deque<std::string>> strings_;
  std::unordered_map<std::string_view, int64_t> handles_;
  std::vector<Tensor> items_;
};

}  // namespace ferrule
