#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ferrule/ops/fields.h"
#include "ferrule/tensor.h"

// An operator is described by a plain struct, its descriptor. The fields above its FERRULE_OP line are public, and only
// ever gain more at their end. The functions that a descriptor declares are the engine's, and are not exported.
namespace ferrule {

using Ints = std::vector<int64_t>;

class Inference;
struct Evaluation;
struct OpRules;

/// What passes and the planner may assume of an operator. A descriptor states it as `static constexpr OpKind kKind`.
enum class OpKind : uint8_t {
  General,
  /// Each output element depends on the same element of each input, after broadcasting.
  Elementwise,
  /// Gives input 0 another shape, with its elements in the same order.
  Reshaping,
  /// May give other results each time, or works on the strings of a run. So it is never folded or merged with a twin.
  Random,
  /// Has nested graphs, which the runtime runs.
  ControlFlow,
};

/// Any descriptor, such as `Softmax{.axis = 1}`. Immutable, and cheap to copy.
class Op {
 public:
  template <class Descriptor>
  requires requires { &Descriptor::kRules; }
  Op(const Descriptor& descriptor) : Op(Descriptor::kRules, &descriptor) {}

  /// Null if this is another operator.
  template <class Descriptor>
  const Descriptor* as() const {
    return rules_ == &Descriptor::kRules ? static_cast<const Descriptor*>(descriptor_.get()) : nullptr;
  }

  FERRULE_API std::string_view name() const;
  FERRULE_API bool operator==(const Op& other) const;

 private:
  friend struct OpParts;
  FERRULE_API Op(const OpRules& rules, const void* descriptor);

  const OpRules* rules_;
  std::shared_ptr<const void> descriptor_;
};

}  // namespace ferrule

/// Makes a struct a descriptor. Its family's source file defines `infer` and `evaluate`, and ends with
/// FERRULE_DEFINE_OP. It may also declare `kKind`, `permuted`, and `view`, which then stands in for `evaluate`.
#define FERRULE_OP(Name, ...)                \
  FERRULE_API static const OpRules kRules;   \
  void infer(Inference& in) const;           \
  void evaluate(const Evaluation& io) const; \
  FERRULE_FIELDS(Name, __VA_ARGS__)
