#include "ops/experts.h"

#include <cstring>
#include <numeric>

#include "backends/cpu/numbers.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/ops/block_matmul.h"
#include "backends/cpu/work.h"
#include "ops/integers.h"

// A mixture of experts. The rows are sorted by their expert, so each chosen expert's weights are read once, by one
// product. Weights in blocks are packed; floats are read where they lie.
namespace ferrule::cpu {
namespace {

using enum ExpertMatMul::Input;
using Experts = std::vector<std::shared_ptr<const PackedMatrix>>;

class PlannedExperts {
 public:
  PlannedExperts(const Kernels& kernels, int64_t experts, const Experts& packed, const Planning& planning)
      : packed_(packed),
        experts_(experts),
        pairs_(planning.inputs[1].size()),
        choices_of_a_row_(planning.outputs[0].shape()[1] / planning.inputs[0].shape()[1]),
        depth_(planning.inputs[0].shape()[2]),
        columns_(planning.outputs[0].shape()[2]),
        a_row_bytes_(packed.empty() ? depth_ * 4 : packed[0]->gemm.a_row_bytes()) {
    if (packed.empty()) {
      const Number stored = planning.inputs[2].type() == DataType::Float16 ? Number::Float16 : Number::Float;
      unpacked_ = kernels.gemm->find(Number::Float, stored, gemm::Layout::ColumnMajor);
    }
    flops = 2 * static_cast<double>(pairs_) * static_cast<double>(columns_ * depth_);
    // A decoder waits for memory, which gives about 8 weights a cycle.
    threads_ = useful_threads(planning.threads, flops / 16);
    regions.add((experts + 1) * 8);
    places_ = regions.add(pairs_ * 8);
    a_ = regions.add(checked_mul(pairs_, a_row_bytes_));
    c_ = regions.add(checked_mul(pairs_, columns_ * 4));
  }

  void operator()(const Call& call) const {
    // A counting sort, which leaves each expert's first row in `starts`.
    const std::span starts(reinterpret_cast<int64_t*>(call.scratch), experts_ + 1);
    const std::span places(reinterpret_cast<int64_t*>(call.scratch + places_), pairs_);
    const auto expert_of = [&](int64_t pair) { return resolve_index(call.input<int64_t>(1)[pair], experts_); };
    std::ranges::fill(starts, 0);
    for (int64_t pair = 0; pair < pairs_; ++pair) ++starts[expert_of(pair)];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (int64_t pair = 0; pair < pairs_; ++pair) {
      places[pair] = --starts[expert_of(pair)];
      const std::byte* row = call.input(0) + pair / choices_of_a_row_ * depth_ * 4;
      std::byte* to = call.scratch + a_ + places[pair] * a_row_bytes_;
      if (packed_.empty()) {
        std::memcpy(to, row, a_row_bytes_);
      } else {
        packed_[0]->gemm.pack_a({row, 0}, 1, to);
      }
    }
    // Every thread takes a part of every expert, since they may have very different numbers of rows.
    parallel_for(threads_, threads_ * experts_, [&](int64_t item, int /*thread*/) {
      const int64_t expert = item % experts_;
      const Range rows{starts[expert], starts[expert + 1]};
      if (rows.size() > 0) multiply(call, expert, rows, item / experts_);
      call.may_stop_after(rows.size() * columns_ * depth_);
    });
    for (int64_t pair = 0; pair < pairs_; ++pair) {
      std::memcpy(call.output() + pair * columns_ * 4, call.scratch + c_ + places[pair] * columns_ * 4, columns_ * 4);
    }
  }

  double flops;
  Regions regions;

 private:
  void multiply(const Call& call, int64_t expert, Range rows, int64_t part) const {
    const std::byte* a = call.scratch + a_ + rows.begin * a_row_bytes_;
    const auto results = [&](int64_t column) {
      return Target{call.scratch + c_ + (rows.begin * columns_ + column) * 4, columns_ * 4};
    };
    if (!packed_.empty()) {
      const gemm::BlockGemm& gemm = packed_[expert]->gemm;
      const Range panels = Range{0, gemm.panels.count()}.part(part, threads_);
      return gemm.multiply(packed_[expert]->weights.memory.get(), panels, a, rows.size(), {}, simd::kPlainFloats,
                           results(gemm.columns_of(panels).begin));
    }
    // These stay in the cache while the tiles of rows pass.
    constexpr int64_t kColumnsAtOnce = 16;
    const int64_t stride = depth_ * size_of(unpacked_->format().b);
    const Range own = Range{0, columns_}.part(part, threads_);
    for (int64_t first = own.begin; first < own.end; first += kColumnsAtOnce) {
      unpacked_->run({.a = {a, a_row_bytes_, a_row_bytes_},
                      .m = rows.size(),
                      .n = std::min(kColumnsAtOnce, own.end - first),
                      .b = call.input(2) + (expert * columns_ + first) * stride,
                      .b_stride = stride,
                      .c = results(first)});
    }
  }

  const Experts& packed_;
  const gemm::Dispatch* unpacked_ = nullptr;
  int64_t experts_;
  /// Of a token and one of its choices.
  int64_t pairs_;
  int64_t choices_of_a_row_;
  int64_t depth_;
  int64_t columns_;
  int64_t a_row_bytes_;
  int threads_;
  // Offsets in the scratch.
  int64_t places_;
  int64_t a_;
  int64_t c_;
};

void compile(const Node& node, Draft& draft) {
  const ExpertMatMul& op = *node.as<ExpertMatMul>();
  const Value* matrices = node.input(kMatrices);
  draft.read(node.input(kRows));
  draft.read(node.input(kChosen));
  draft.write(node.output());
  const auto packed = std::make_shared<Experts>();
  if (has_blocks(matrices->data, 0)) {
    const int64_t columns = matrices->data.shape()[0] / op.experts;
    for (int64_t expert = 0; expert < op.experts; ++expert) {
      packed->push_back(
          pack_blocks(matrices->data.slice(0, expert * columns, columns), {}, op.allows_int8_input, draft));
    }
    draft.packed.push_back(matrices->data);
    draft.compiled.absorbed.push_back(matrices);
  } else {
    draft.read(matrices);
  }
  draft.compiled.denormals = Denormals::Flush;
  draft.compiled.plan = [packed, count = op.experts, &kernels = draft.kernels](const Planning& planning) {
    const PlannedExperts experts(kernels, count, *packed, planning);
    return Step{experts, static_cast<size_t>(experts.regions.size()), experts.flops};
  };
}

std::string refusal(const Node& node) {
  const Value* matrices = node.input(kMatrices);
  const bool are_floats = matrices->type == DataType::Float32 || matrices->type == DataType::Float16;
  const bool fits = node.input(kRows)->type == DataType::Float32 && node.output()->type == DataType::Float32 &&
                    (are_floats || has_blocks(matrices->data, 0));
  return fits ? "" : text("it cannot multiply ", node.input(kRows)->type, " by experts of ", matrices->type);
}

constexpr Operator kOperators[] = {{"ExpertMatMul", refusal, compile}};

}  // namespace

Operators expert_operators() { return kOperators; }

}  // namespace ferrule::cpu
