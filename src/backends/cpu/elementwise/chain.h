#pragma once

#include "backends/cpu/draft.h"

namespace ferrule::cpu {

/// Elementwise nodes of one shape, run together on tiles that stay in the first-level cache.
class Chain {
 public:
  static constexpr size_t kMostInputs = 12;

  /// Where an instruction finds an operand: one of the inputs, or from kMostInputs on, an instruction's result.
  using Slot = size_t;

  struct Instruction {
    MapKernel kernel;
    std::vector<Slot> operands;
    /// Of one element of the result.
    int64_t size;
    MapConstants constants{};
    /// What `constants.extra` points to.
    std::shared_ptr<const void> extra{};
    /// Which buffer holds the result.
    size_t buffer = 0;
  };

  /// Takes the elementwise nodes that follow `value`, as far as they come down to one result that `may_end`, and
  /// `may_read` every other input. Returns them in running order.
  static std::vector<const Node*> take_followers(const Value* value, Draft& draft,
                                                 FunctionRef<bool(const Value*)> may_read,
                                                 FunctionRef<bool(const Value*)> may_end);

  Chain() = default;
  /// The last node gives the result.
  Chain(const Kernels& kernels, std::span<const Node* const> nodes);

  /// Instructions on inputs whose elements have these sizes.
  Chain(std::vector<Instruction> instructions, std::vector<int64_t> input_sizes);
  /// Changes the type of one input, from or to float32.
  static Chain conversion(const Kernels& kernels, const ElementType& from, const ElementType& to);

  bool empty() const { return instructions_.empty(); }
  /// What the nodes read but do not make.
  const std::vector<const Value*>& inputs() const { return inputs_; }
  /// A rough cost, for sharing work among threads.
  double cycles_per_element() const { return 0.2 * static_cast<double>(instructions_.size()); }

  /// An input that has the output's shape may be the output itself.
  void run(const MapInput* inputs, Target out, int64_t rows, int64_t columns) const;

 private:
  void assign_buffers();
  /// Runs short rows several at a time, with copies of the inputs that all rows share. False if others have gaps.
  bool run_joined(const MapInput* inputs, Target out, int64_t rows, int64_t columns) const;
  /// The same where one input has a number for each row, which is spread along it. False if there is no such input.
  bool run_spread(const MapInput* inputs, Target out, int64_t rows, int64_t columns) const;
  void run_tile(const MapInput* inputs, Target out, int64_t rows, int64_t columns) const;

  std::vector<const Value*> inputs_;
  std::vector<int64_t> input_sizes_;
  std::vector<Instruction> instructions_;
  int64_t tile_elements_ = 0;
};

/// A step that runs `chain`, which must outlive it, on broadcast tensors with a dense last axis.
Step plan_chain(const Chain& chain, const Planning& planning);

}  // namespace ferrule::cpu
