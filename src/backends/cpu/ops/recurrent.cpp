#include "ferrule/ops/recurrent.h"

#include <list>

#include "backends/cpu/elementwise/instructions.h"
#include "backends/cpu/filters.h"
#include "backends/cpu/indices.h"
#include "backends/cpu/kernels/recurrent.h"
#include "backends/cpu/numbers.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/sequence.h"
#include "base/cache.h"
#include "base/fail.h"
#include "ferrule/ops/matmul.h"
#include "gemm/gemm.h"

// Each step multiplies the hidden states of all the sequences by their weights, and a cell kernel does the rest. A GRU
// that resets before its product, and an LSTM that projects, have a second product in the middle of the step.
namespace ferrule::cpu {
namespace {

/// As in the plain evaluation.
constexpr float kLstmNormEpsilon = 1e-8F;

Tensor floats_of(const Value* constant) {
  return constant ? converted(constant->data, DataType::Float32).clone() : Tensor();
}
const float* data_or_null(const Tensor& floats) { return floats ? floats.data<float>() : nullptr; }

/// A constant matrix and its bias, packed to multiply rows of floats by.
class Weights {
 public:
  Weights(const Kernels& kernels, const Tensor& matrix, const Tensor& bias, float clip, Draft& draft)
      : output_stage_{Number::Float, -clip, clip, 0}, size_(static_cast<double>(matrix.size())) {
    const int64_t depth = matrix.shape()[0];
    Graph graph;
    const Node* node =
        graph.add_node(MatMul{}, {graph.add_input({}, {DataType::Float32, {1, depth}}), graph.constant(matrix)});
    const ProductKind kind(*node, 1);
    const Filters filters(kind, matrix.permute(Ints{1, 0}), matrix.shape()[1], bias, {}, {});
    // Quantised weights would be widened again in every step, which pays only if floats do not fit the cache.
    const bool is_large = matrix.size() * 4 > core_cache_bytes();
    gemm_ = gemm::Gemm::make(*kernels.gemm, kind.gemm_types(), {1, matrix.shape()[1], 1, depth},
                             is_large ? &filters : nullptr);
    packed_ = draft.allocate_weights(gemm_->packed_bytes()).memory;
    gemm_->pack(filters, packed_.get());
    for (int64_t p = 0; p < gemm_->panels.count(); ++p) panels_.push_back(gemm_->panels[p]);
  }

  double size() const { return size_; }
  /// A few rows take as long as it does to read the weights.
  double cycles(int64_t rows) const {
    return size_ * static_cast<double>(std::max<int64_t>(rows, 4)) / gemm_->dispatch.macs_per_cycle();
  }
  /// For each thread.
  int64_t scratch_bytes() const { return round_up(gemm_->scratch_bytes(), kAlignment); }

  /// For rows that are `stride` bytes apart. Filling this in takes as long as a small product, so all steps share it.
  gemm::Operands prepare(const float* in, int64_t rows, int64_t stride) const {
    return {.a = {bytes_of(in), stride, gemm_->panels.padded_k() * 4}, .m = rows, .output_stage = output_stage_};
  }

  /// The rows of `out` are as far apart as the input's. Odd steps go backwards, and so start with the weights that are
  /// still in the cache.
  void multiply(gemm::Operands& operands, float* out, int64_t step, int threads, std::byte* scratch) const {
    const auto multiply_panel = [&](gemm::Operands& own, const gemm::Panel& panel, std::byte* spare) {
      own.c = {bytes_of(out + panel.columns.begin), own.a.row_stride};
      gemm_->multiply(packed_.get(), panel, own, spare);
    };
    if (threads == 1) {
      const size_t last = panels_.size() - 1;
      for (size_t p = 0; p <= last; ++p) multiply_panel(operands, panels_[step % 2 == 0 ? p : last - p], scratch);
      return;
    }
    parallel_for(threads, std::ssize(panels_), [&](int64_t p, int thread) {
      gemm::Operands own = operands;
      multiply_panel(own, panels_[p], scratch + thread * scratch_bytes());
    });
  }

 private:
  std::unique_ptr<const gemm::Gemm> gemm_;
  std::shared_ptr<std::byte> packed_;
  std::vector<gemm::Panel> panels_;
  OutputStage output_stage_;
  double size_;
};

Rounding rounding_of(const Value* initial) {
  if (!initial || !is_quantized(initial->type)) return {};
  const OutputStage output_stage = output_stage_of(initial->type);
  return {scale_of(initial->type), output_stage.lowest, output_stage.highest};
}

/// A cell, compiled.
class Recurrence {
 public:
  Recurrence(const Node& node, Draft& draft)
      : hidden_(node.input(kRecurrentWeights)->shape[0].number()),
        gates_(node.input(kRecurrentWeights)->shape[1].number()),
        cell_{.units = gates_ / (node.as<Lstm>()  ? 4
                                 : node.as<Gru>() ? 3
                                                  : 1)},
        kernels_(draft.kernels.narrower && cell_.units <= draft.kernels.narrower->lanes ? *draft.kernels.narrower
                                                                                        : draft.kernels) {
    draft.read(node.input(kGateInputs), Layout::DenseLastAxis);
    initial_hidden_ = draft.read(node.input(kInitialHidden));
    lengths_ = draft.read(node.input(kSequenceLengths));
    for (const Value* output : node.outputs) draft.write(output);
    cell_.hidden_rounding = rounding_of(node.input(kInitialHidden));
    if (node.as<Rnn>()) compile(*node.as<Rnn>(), node, draft);
    if (node.as<Gru>()) compile(*node.as<Gru>(), node, draft);
    if (node.as<Lstm>()) compile(*node.as<Lstm>(), node, draft);
  }

  Step plan(const Planning& planning) const {
    const Tensor& x = planning.inputs[0];
    const int64_t batch = x.shape()[1];
    RunLayout layout{x.shape()[0], batch, x.strides()[0], x.strides()[1]};
    layout.has_wide_lengths = lengths_ != kAbsent && planning.inputs[lengths_].data_type() == DataType::Int64;
    Regions row;
    row.add(hidden_ * 4);
    layout.cell = row.add(cell_.units * 4);
    layout.operand = row.add(cell_.units * 4);
    layout.sums = row.add(std::max(gates_, hidden_) * 4);
    layout.row_bytes = row.size();

    // Threads that take whole sequences never wait for each other, but each reads all the weights.
    const double step_cycles = first_->cycles(batch) + static_cast<double>(batch * gates_);
    const int by_sequence = useful_threads(static_cast<int>(std::min<int64_t>(planning.threads, batch / 4 + 1)),
                                           step_cycles * static_cast<double>(layout.steps));
    const int by_panel = useful_threads(planning.threads, first_->cycles(batch));
    const int parts = by_sequence >= by_panel ? by_sequence : 1;
    layout.threads = parts > 1 ? 1 : by_panel;
    const int64_t rows_bytes = checked_mul(batch, layout.row_bytes);
    const int64_t thread_bytes = std::max(first_->scratch_bytes(), second_ ? second_->scratch_bytes() : 0);
    return {[=, this](const Call& call) {
              parallel_for(parts, parts, [&](int64_t part, int thread) {
                run(call, layout, Range{0, batch}.part(part, parts), call.scratch + rows_bytes + thread * thread_bytes);
              });
            },
            static_cast<size_t>(rows_bytes + thread_bytes * parts * layout.threads),
            2 * static_cast<double>(layout.steps * batch) * (first_->size() + (second_ ? second_->size() : 0))};
  }

 private:
  /// Each sequence has a row of scratch memory, which starts with its hidden state.
  struct RunLayout {
    int64_t steps;
    int64_t batch;
    /// Of the gates' inputs, in elements.
    int64_t step_stride;
    int64_t sequence_stride;
    bool has_wide_lengths = false;
    /// In bytes, from the start of a row.
    int64_t cell = 0;
    int64_t operand = 0;
    int64_t sums = 0;
    int64_t row_bytes = 0;
    /// How many share one product.
    int threads = 1;
  };

  Activation compile(const Unary& op) {
    if (op.kind == UnaryKind::Sigmoid) return {Activation::Kind::Sigmoid, nullptr, nullptr};
    if (op.kind == UnaryKind::Tanh) return {Activation::Kind::Tanh, nullptr, nullptr};
    Graph graph;
    const Node* node = graph.add_node(op, {graph.add_input({}, {DataType::Float32, {1}})});
    std::vector<const Value*> inputs;
    const Chain::Instruction& instruction =
        activations_.emplace_back(write_instructions(kernels_.map, {&node, 1}, inputs).front());
    return {Activation::Kind::Other, instruction.kernel, &instruction.constants};
  }

  void compile(const Rnn& op, const Node& node, Draft& draft) {
    reverse_ = op.reverse;
    cell_.clip = op.clip;
    cell_.candidate = compile(op.activation);
    first_.emplace(kernels_, node.input(kRecurrentWeights)->data, Tensor(), kInfinity, draft);
    after_first_ = kernels_.cell->rnn;
  }

  void compile(const Gru& op, const Node& node, Draft& draft) {
    reverse_ = op.reverse;
    cell_.clip = op.clip;
    cell_.gate = compile(op.gate);
    cell_.candidate = compile(op.candidate);
    cell_.reset_after_product = op.reset_after_product;
    const int64_t units = cell_.units;
    const Tensor& weights = node.input(kRecurrentWeights)->data;
    const Tensor bias = filled(DataType::Float32, {gates_}, 0).clone();
    if (node.input(kCandidateBias)) copy(node.input(kCandidateBias)->data, bias.slice(0, 2 * units, units));
    if (op.reset_after_product) {
      first_.emplace(kernels_, weights, bias, kInfinity, draft);
      after_first_ = kernels_.cell->gru;
      return;
    }
    const Tensor floats = converted(weights, DataType::Float32);
    first_.emplace(kernels_, floats.slice(1, 0, 2 * units), Tensor(), kInfinity, draft);
    after_first_ = kernels_.cell->gru_reset;
    second_.emplace(kernels_, floats.slice(1, 2 * units, units), bias.slice(0, 2 * units, units), kInfinity, draft);
  }

  void compile(const Lstm& op, const Node& node, Draft& draft) {
    is_lstm_ = true;
    reverse_ = op.reverse;
    initial_cell_ = draft.read(node.input(kInitialCell));
    vectors_ = {floats_of(node.input(kPeepholes)), floats_of(node.input(kNormScale)), floats_of(node.input(kNormBias))};
    cell_.clip = op.clip;
    cell_.cell_clip = op.cell_clip;
    cell_.gate = compile(op.gate);
    cell_.candidate = compile(op.candidate);
    cell_.squash = compile(op.squash);
    cell_.cell_rounding = rounding_of(node.input(kInitialCell));
    cell_.peepholes = data_or_null(vectors_[0]);
    cell_.norm_scale = data_or_null(vectors_[1]);
    cell_.norm_bias = data_or_null(vectors_[2]);
    cell_.norm_epsilon = kLstmNormEpsilon;
    cell_.normalize = kernels_.row.normalize_rows;
    first_.emplace(kernels_, node.input(kRecurrentWeights)->data, Tensor(), kInfinity, draft);
    const Value* projection = node.input(kProjection);
    after_first_ = projection ? kernels_.cell->lstm_to_project : kernels_.cell->lstm;
    if (projection) {
      second_.emplace(kernels_, projection->data, floats_of(node.input(kProjectionBias)), op.projection_clip, draft);
    }
  }

  void run(const Call& call, const RunLayout& layout, Range sequences, std::byte* spare) const {
    const auto part = [&](int64_t sequence, int64_t offset) {
      return floats_at(call.scratch + sequence * layout.row_bytes + offset);
    };
    const Indices lengths{optional_input(call, lengths_), layout.has_wide_lengths};
    const auto length_of = [&](int64_t sequence) { return lengths.data ? lengths[sequence] : layout.steps; };
    const auto out = [&](int64_t step, int64_t s) {
      return call.output<float>() + (step * layout.batch + s) * hidden_;
    };
    const int64_t units = cell_.units;
    int64_t longest = 0;
    for (int64_t s = sequences.begin; s < sequences.end; ++s) {
      const int64_t length = length_of(s);
      require(length >= 0 && length <= layout.steps, "a sequence length of ", length, " does not fit ", layout.steps,
              " steps");
      longest = std::max(longest, length);
      for (int64_t step = length; step < layout.steps; ++step) std::fill_n(out(step, s), hidden_, 0);
      std::fill(part(s, 0), part(s, layout.sums), 0);
      if (initial_hidden_ != kAbsent)
        std::copy_n(call.input<float>(initial_hidden_) + s * hidden_, hidden_, part(s, 0));
      if (initial_cell_ != kAbsent)
        std::copy_n(call.input<float>(initial_cell_) + s * units, units, part(s, layout.cell));
    }

    const auto prepare = [&](const Weights& weights, int64_t from) {
      return weights.prepare(part(sequences.begin, from), sequences.size(), layout.row_bytes);
    };
    gemm::Operands first = prepare(*first_, 0);
    gemm::Operands second = second_ ? prepare(*second_, layout.operand) : first;
    float* const sums = part(sequences.begin, layout.sums);
    for (int64_t count = 0; count < longest; ++count) {
      const auto for_each_row = [&](auto visit) {
        for (int64_t s = sequences.begin; s < sequences.end; ++s) {
          if (count >= length_of(s)) continue;
          const int64_t step = reverse_ ? length_of(s) - 1 - count : count;
          visit(CellRow{call.input<float>() + step * layout.step_stride + s * layout.sequence_stride,
                        part(s, layout.sums), part(s, 0), part(s, layout.cell), part(s, layout.operand), out(step, s)});
        }
      };
      call.may_stop_after(sequences.size() * hidden_ * gates_);
      first_->multiply(first, sums, count, layout.threads, spare);
      for_each_row([&](const CellRow& row) { after_first_(cell_, row); });
      if (!second_) continue;
      second_->multiply(second, sums + (is_lstm_ ? 0 : 2 * units), count, layout.threads, spare);
      for_each_row([&](const CellRow& row) {
        if (is_lstm_) {
          kernels_.cell->keep_sums(cell_, row, hidden_);
        } else {
          kernels_.cell->gru(cell_, row);
        }
      });
    }

    for (int64_t s = sequences.begin; s < sequences.end; ++s) {
      std::copy_n(part(s, 0), hidden_, call.output<float>(1) + s * hidden_);
      if (is_lstm_) std::copy_n(part(s, layout.cell), units, call.output<float>(2) + s * units);
    }
  }

  int64_t hidden_;
  int64_t gates_;
  Cell cell_;
  const Kernels& kernels_;
  bool is_lstm_ = false;
  bool reverse_ = false;
  std::optional<Weights> first_;
  void (*after_first_)(const Cell&, const CellRow&) = nullptr;
  std::optional<Weights> second_;
  // Positions in a Call.
  size_t initial_hidden_ = kAbsent;
  size_t initial_cell_ = kAbsent;
  size_t lengths_ = kAbsent;
  // What `cell_` points to.
  std::list<Chain::Instruction> activations_;
  std::array<Tensor, 3> vectors_;
};

void compile(const Node& node, Draft& draft) {
  const auto recurrence = std::make_shared<const Recurrence>(node, draft);
  draft.packed.push_back(node.input(kRecurrentWeights)->data);
  draft.compiled.denormals = Denormals::Flush;
  draft.compiled.plan = [recurrence](const Planning& planning) { return recurrence->plan(planning); };
  convert_operands_to_floats(draft);
}

std::string refusal(const Node& node) {
  if (node.as<Lstm>() && node.as<Lstm>()->coupled) return "it has no kernel for coupled gates";
  for (size_t k = 0; k < node.inputs.size(); ++k) {
    const Value* input = node.inputs[k];
    if (!input || k == kSequenceLengths) continue;
    const bool varies = k == kGateInputs || k == kInitialHidden || (k == kInitialCell && node.as<Lstm>());
    if (varies ? !is_like_floats(input->type) : !is_real(input->type))
      return text("it has no kernel for ", input->type);
    if (!varies && !input->data) return "the weights are not constant";
  }
  const std::string reason = index_refusal(node.input(kSequenceLengths));
  return reason.empty() ? refusal_unless_like_floats(node, 1) : reason;
}

constexpr Operator kOperators[] = {{"Rnn", refusal, compile}, {"Gru", refusal, compile}, {"Lstm", refusal, compile}};

}  // namespace

Operators recurrent_operators() { return kOperators; }

}  // namespace ferrule::cpu
