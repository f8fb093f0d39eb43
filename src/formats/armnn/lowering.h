#pragma once

#include <map>

#include "base/fail.h"
#include "formats/armnn/layers.h"
#include "formats/armnn/records.h"
#include "ops/compositions.h"
#include "ops/custom.h"
#include "tensor/types.h"

namespace ferrule::armnn {

/// The branches that a value lies in: what the condition of each Switch before it must be.
using Branches = std::map<Value*, bool>;

struct LayerResults {
  Values values;
  std::vector<Branches> branches;
};

/// What all the layers of one import share.
struct Import {
  const NetworkRecord& network;
  const CustomOps& custom_ops;
  Graph& graph;
  /// For each layer; empty until it is lowered.
  std::vector<LayerResults> results;
};

/// One layer of the file, as its lowering sees it. A lowering names the fields of its descriptor with an enum, in the
/// schema's order.
class Lowering {
 public:
  Lowering(Import& import, size_t index);

  FlatTable descriptor() const { return record.table.table(1); }

  size_t input_count() const { return record.inputs.size(); }
  Term input(size_t index = 0) const;
  /// Dequantised to float32 if it is quantised.
  Term real_input(size_t index = 0) const;
  /// Integers of any rank, as an int64 vector.
  Term sizes_input(size_t index) const;
  const Branches& input_branches(size_t index) const;
  /// The ConstTensor in a field of a table, whose purpose `what` says. Fails if there is none.
  Term constant(const FlatTable& table, int field, std::string_view what) const;
  /// An int64 vector.
  Term ints(const Ints& numbers) const;

  const TensorRecord& output(size_t index = 0) const;
  /// The output's shape, if the file gives all of it.
  std::optional<Shape> fixed_shape(size_t index = 0) const;
  /// Adds a node that computes in the type of the first output.
  Term compute(Op op, Values inputs) const;
  /// Converts `value` to the output's type, if it has another.
  void set_output(Term value, size_t index = 0);
  /// For layers that copy memory, and so keep the bits whatever quantisation the output declares.
  void set_output_bits(Term value, size_t index = 0);
  /// Gives a layer that failed the outputs that it declares, so that those after it can be checked too. False if it
  /// declares too little.
  bool pretend();

  Import& import;
  const LayerRecord& record;
  LayerResults& results;
};

/// A field that holds a member of an enum, as that item of a list in the enum's order.
template <class T, size_t N>
T choice(const FlatTable& table, int field, const T (&items)[N], std::string_view what) {
  const size_t index = table.get<uint8_t>(field);
  require(index < N, "the ", what, " ", index, " is unknown");
  return items[index];
}

/// A vector of unsigned numbers.
inline Ints sizes_at(const FlatTable& table, int field) { return table.list<uint32_t, int64_t>(field); }
/// From a width before and after each axis, to the order that Pad takes.
Ints widths_at(const FlatTable& table, int field);

/// Where a layer has its channels.
class Layout {
 public:
  enum Code : uint8_t { kNhwc, kNchw, kNdhwc, kNcdhw };
  /// `absent` is the schema's default for the field.
  Layout(const FlatTable& descriptor, int field, Code absent = kNhwc);

  bool has_channels_last() const { return code_ == kNhwc || code_ == kNdhwc; }
  /// To and from the IR's layout.
  Term enter(Term x) const { return has_channels_last() ? x : x.channels_last(); }
  Term leave(Term y) const { return has_channels_last() ? y : y.channels_first(); }
  /// `enter`, for what must have this many spatial axes.
  Term image(Term x, size_t spatial_rank = 2) const;

 private:
  Code code_;
};

}  // namespace ferrule::armnn
