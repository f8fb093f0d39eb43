#include <utility>

#include "backends/cpu/conv/convolution.h"
#include "backends/cpu/conv/layers.h"
#include "backends/cpu/conv/support.h"
#include "backends/cpu/exact_floats.h"
#include "backends/cpu/numbers.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/ops/block_matmul.h"
#include "backends/cpu/sequence.h"
#include "backends/cpu/walk.h"
#include "base/cache.h"
#include "gemm/gemm.h"

// A product with one constant matrix is a pointwise layer. This file has the rest, whose right sides are packed in the
// run.
namespace ferrule::cpu {
namespace {

bool is_layer(const Node& node) {
  const Value* bias = node.input(kBias);
  const bool is_real = ProductKind(node, node.input(kWeights)->rank() - 1).is_real();
  const bool has_constants = node.input(kWeights)->data && (!bias || bias->data);
  return (has_constants || !is_real) && layer_refusal(node).empty();
}

/// The matrices of a batched product. Strides are in bytes.
struct Matrices {
  explicit Matrices(const Planning& planning) {
    const Tensor& out = planning.outputs[0];
    const size_t rank = out.rank();
    batch = Shape(out.shape().begin(), out.shape().end() - 2);
    rows = out.shape()[rank - 2];
    columns = out.shape().back();
    depth = planning.inputs[0].shape().back();
    left = broadcast_strides(planning.inputs[0], rank);
    right = broadcast_strides(planning.inputs[1], rank);
    result = byte_strides(out);
    flops = 2 * static_cast<double>(out.size()) * static_cast<double>(depth);
  }

  int64_t row_stride(const Shape& strides) const { return strides[batch.size()]; }

  Shape batch;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Shape left;
  Shape right;
  Shape result;
  double flops;
};

/// Calls `visit(left, right, out, part, thread)` for each of `parts` of each matrix.
template <class Visit>
void for_each_matrix(const Call& call, const Matrices& m, int64_t parts, int threads, Visit visit) {
  for_each_range(threads, element_count(m.batch) * parts, [&](Range items, int thread) {
    Walk walk(m.batch, items.begin / parts);
    for (int64_t item = items.begin, part = item % parts; item < items.end; part = 0, walk.next()) {
      const Source left{call.input(0) + walk.offset(m.left), m.row_stride(m.left)};
      const gemm::FloatMatrix right{call.input(1) + walk.offset(m.right), m.depth, m.row_stride(m.right),
                                    m.right.back()};
      const Target out{call.output() + walk.offset(m.result), m.row_stride(m.result)};
      for (; part < parts && item < items.end; ++part, ++item) visit(left, right, out, part, thread);
    }
  });
}

/// Some of a matrix's columns, so that each thread has a few parts, and each part can be cancelled soon.
struct ColumnParts {
  ColumnParts(const Matrices& m, int threads) : columns(m.columns) {
    const int64_t wanted =
        std::max(ceil_div(threads == 1 ? 1 : 2 * threads, element_count(m.batch)), m.rows * m.depth * m.columns >> 24);
    width = round_up(ceil_div(m.columns, wanted), 48);
  }
  int64_t count() const { return ceil_div(columns, width); }
  Range operator[](int64_t part) const { return {part * width, std::min((part + 1) * width, columns)}; }

  int64_t columns;
  int64_t width;
};

/// So few rows would use each packed weight about once.
Step plan_few_rows(const gemm::Gemv& gemv, const Matrices& m, int most_threads) {
  const int threads = useful_threads(most_threads, m.flops / 8);
  const ColumnParts parts(m, threads);
  auto run = [=](const Call& call) {
    for_each_matrix(call, m, parts.count(), threads,
                    [&](Source left, const gemm::FloatMatrix& right, Target out, int64_t part, int /*thread*/) {
                      gemv.multiply(left, m.rows, right, parts[part], {out.data + parts[part].begin * 4, out.stride});
                      call.may_stop_after(m.rows * parts.width * m.depth);
                    });
  };
  return {std::move(run), 0, m.flops};
}

Step plan_doubles(const Kernels& kernels, const Planning& planning) {
  const Matrices m(planning);
  const gemm::Dispatch& dispatch = *kernels.gemm->find(Number::Float64, Number::Float64, gemm::Layout::RowMajor);
  const int threads = useful_threads(planning.threads, m.flops / 2 / dispatch.macs_per_cycle());
  const ColumnParts parts(m, threads);
  auto run = [=, &dispatch, has_bias = planning.inputs.size() > 2](const Call& call) {
    for_each_matrix(call, m, parts.count(), threads,
                    [&](Source left, const gemm::FloatMatrix& right, Target out, int64_t part, int /*thread*/) {
                      const int64_t offset = parts[part].begin * 8;
                      dispatch.run({.a = {left.data, left.stride, m.depth * 8},
                                    .m = m.rows,
                                    .n = parts[part].size(),
                                    .b = right.data + offset,
                                    .b_stride = right.row_stride,
                                    .bias = has_bias ? call.input(2) + offset : nullptr,
                                    .c = {out.data + offset, out.stride}});
                      call.may_stop_after(m.rows * parts.width * m.depth);
                    });
  };
  return {std::move(run), 0, m.flops};
}

Step plan_floats(const Kernels& kernels, const Planning& planning) {
  const Matrices m(planning);
  const bool has_bias = planning.inputs.size() > 2;
  const gemm::Gemv gemv(*kernels.gemm);
  if (m.rows <= gemv.most_rows() && !has_bias &&
      gemm::Gemv::takes({nullptr, m.depth, m.row_stride(m.right), m.right.back()})) {
    return plan_few_rows(gemv, m, planning.threads);
  }
  const gemm::Dispatch& dispatch = kernels.gemm->floats();
  const gemm::Panels panels(dispatch, {1, m.columns, 1, m.depth});
  // Packing in the run adds about half to the time of a small product.
  const int threads = useful_threads(planning.threads, m.flops / 2 / dispatch.macs_per_cycle() * 1.5);
  // An item packs one panel, and multiplies a band of rows by it. Below 48 rows, which is 8 tiles, packing would
  // dominate.
  const int64_t panel_count = element_count(m.batch) * panels.count();
  const int64_t bands =
      std::clamp<int64_t>(ceil_div(threads == 1 ? 1 : 2 * threads, panel_count), 1, ceil_div(m.rows, 48));
  const int64_t thread_bytes = round_up((m.depth + 1) * panels.widest() * 4, kAlignment);
  const auto is_cold = [](const Tensor& operand) {
    return static_cast<int64_t>(operand.byte_size()) > core_cache_bytes();
  };
  // Panels cut across the rows, which no processor's own prefetcher follows. So the next matrix is fetched meanwhile.
  const int64_t right_bytes =
      is_cold(planning.inputs[1]) && planning.inputs[1].is_contiguous() ? planning.inputs[1].size() * 4 : 0;

  auto run = [=, &dispatch, c_is_cold = is_cold(planning.outputs[0])](const Call& call) {
    for_each_matrix(call, m, panels.count() * bands, threads,
                    [&](Source left, const gemm::FloatMatrix& right, Target out, int64_t part, int thread) {
                      float* bias = floats_at(call.scratch + thread * thread_bytes);
                      float* packed = bias + panels.widest();
                      const gemm::Panel panel = panels[bands == 1 ? part : part / bands];
                      const Range rows = Range{0, m.rows}.part(bands == 1 ? 0 : part % bands, bands);
                      call.may_stop_after(rows.size() * panel.width * m.depth);
                      if (has_bias) panels.pack_floats(gemm::FloatMatrix{call.input(2), 1, 0, 4}, panel, bias);
                      panels.pack_floats(right, panel, packed);
                      const int64_t ahead =
                          right.data - call.input(1) + (m.columns + panel.columns.begin) * m.depth * 4;
                      dispatch.run({.a = {left.data + rows.begin * left.stride, left.stride, m.depth * 4},
                                    .m = rows.size(),
                                    .n = panel.columns.size(),
                                    .b = bytes_of(packed),
                                    .b_end = ahead < right_bytes ? call.input(1) + right_bytes : nullptr,
                                    .next_b = ahead < right_bytes ? call.input(1) + ahead : nullptr,
                                    .bias = has_bias ? bias : nullptr,
                                    .output_stage = simd::kPlainFloats,
                                    .c = {out.data + rows.begin * out.stride + panel.columns.begin * 4, out.stride},
                                    .c_is_cold = c_is_cold});
                    });
  };
  return {std::move(run), static_cast<size_t>(checked_mul(thread_bytes, threads)), m.flops};
}

Step plan_integers(const Kernels& kernels, const Node& node, const Planning& planning) {
  const Matrices m(planning);
  const ProductKind kind(node, node.input(kWeights)->rank() - 1);
  const std::shared_ptr product =
      gemm::Gemm::make(*kernels.gemm, kind.gemm_types(), {1, m.columns, 1, m.depth}, nullptr);
  // About 8 multiply-adds a cycle, with the packing of both sides.
  const int threads = useful_threads(planning.threads, m.flops / 16);
  const int64_t packed_row = product->panels.padded_run() * product->a_size;
  Regions scratch;
  scratch.add(product->packed_bytes());
  const int64_t packed_a = scratch.add(m.rows * packed_row);
  const int64_t spare = scratch.add(product->scratch_bytes());
  const int64_t packing_bytes = Filters::scratch_bytes(m.columns) + product->panels.packing_bytes();
  const int64_t packing = scratch.add(packing_bytes);
  const auto constant = [&](size_t k) { return node.input(k) ? node.input(k)->data : Tensor(); };
  const int64_t size = size_of(kind.weights);

  auto run = [=, bias = constant(kBias), zero_points = constant(kWeightZeroPoint)](const Call& call) {
    parallel_for(threads, element_count(m.batch), [&](int64_t item, int thread) {
      std::byte* memory = call.scratch + thread * scratch.size();
      const Walk walk(m.batch, item);
      const Tensor stored(kind.weights.data_type(), {}, bytes_of(call.inputs[1]) + walk.offset(m.right));
      const Shape strides{m.right.back() / size, m.row_stride(m.right) / size};
      ScratchStack stack(std::span(memory + packing, packing_bytes));
      product->pack(
          Filters{kind, stored.as_strided({m.columns, m.depth}, strides, 0), m.columns, bias, zero_points, {1, &stack}},
          memory);
      product->pack_a({call.input(0) + walk.offset(m.left), m.row_stride(m.left)}, {memory + packed_a, packed_row},
                      m.rows, m.depth);
      gemm::Operands operands{
          .a = {memory + packed_a, packed_row, packed_row}, .m = m.rows, .output_stage = output_stage_of(kind.output)};
      for (int64_t p = 0; p < product->panels.count(); ++p) {
        const gemm::Panel panel = product->panels[p];
        operands.c = {call.output() + walk.offset(m.result) + panel.columns.begin * size_of(kind.output),
                      m.row_stride(m.result)};
        product->multiply(memory, panel, operands, memory + spare);
        call.may_stop_after(m.rows * panel.width * m.depth);
      }
    });
  };
  return {std::move(run), static_cast<size_t>(checked_mul(scratch.size(), threads)), m.flops};
}

/// For small matrices of bytes, which would not repay packing.
class InFloats {
 public:
  InFloats(const Kernels& kernels, const Node& node)
      : kernels_(kernels),
        into_{centering(kernels, node.input(kInput)->type), centering(kernels, node.input(kWeights)->type)},
        out_of_(requantizing(kernels, output_stage_of(node.output()->type), false)),
        multiplier_(DataType::Float32, {}) {
    *multiplier_.data<float>() =
        channel_multiplier(node.input(kInput)->type, node.input(kWeights)->type, node.output()->type, 0);
  }

  static bool may_suit(const Node& node) {
    return is_coded_byte(node.input(kWeights)->type) && !node.input(kBias) &&
           floats_sum_exactly(node, node.input(kWeights)->rank() - 1, 1);
  }

  static bool suits(const Node& node, const Planning& planning) {
    const Matrices m(planning);
    const bool is_small = m.rows <= 4 || m.rows * m.columns * m.depth < 8192;
    return is_small && floats_sum_exactly(node, node.input(kWeights)->rank() - 1, m.depth);
  }

  Step plan(const Planning& planning) const {
    Sequence sequence(kernels_, planning);
    std::vector<Sequence::Place> operands;
    for (const size_t k : {0, 1}) {
      Sequence::Place bytes = sequence.input(k);
      if (!has_layout(bytes.view, Layout::DenseLastAxis)) {
        const Sequence::Place dense = sequence.temporary(bytes.view.type(), bytes.view.shape());
        sequence.copy(std::exchange(bytes, dense), dense);
      }
      sequence.add(into_[k], {bytes}, operands.emplace_back(sequence.temporary(DataType::Float32, bytes.view.shape())));
    }
    const Sequence::Place sums = sequence.temporary(DataType::Float32, planning.outputs[0].shape());
    sequence.add([&](const Planning& part) { return plan_floats(kernels_, part); }, operands, {sums});
    sequence.add(out_of_, {sums, Sequence::constant(multiplier_)}, sequence.output());
    return std::move(sequence).finish();
  }

 private:
  const Kernels& kernels_;
  std::array<Chain, 2> into_;
  Chain out_of_;
  Tensor multiplier_;
};

bool has_only_doubles(const Node& node) {
  const auto is_double = [](const Value* value) { return !value || value->type == DataType::Float64; };
  return std::ranges::all_of(node.inputs, is_double) && is_double(node.output());
}

std::string refusal(const Node& node) {
  if (has_only_doubles(node)) return {};
  const size_t channel_axis = node.input(kWeights)->rank() - 1;
  if (std::string reason = product_refusal(node, channel_axis); !reason.empty() || is_layer(node)) return reason;
  const ProductKind kind(node, channel_axis);
  if (kind.is_real()) return refusal_unless_like_floats(node);
  const bool is_fixed = std::all_of(node.inputs.begin() + kBias, node.inputs.end(),
                                    [](const Value* input) { return !input || input->data; });
  return is_fixed && !kind.zero_points_vary && size_of(kind.weights) == 1
             ? ""
             : "its batches take only constant zero points";
}

void compile(const Node& node, Draft& draft) {
  if (has_only_doubles(node)) {
    for (const Value* input : node.inputs) draft.read(input, Layout::DenseLastAxis);
    draft.write(node.output(), Layout::DenseLastAxis);
    draft.compiled.plan = [&kernels = draft.kernels](const Planning& planning) {
      return plan_doubles(kernels, planning);
    };
    return;
  }
  if (compile_block_product(node, draft)) return;
  if (is_layer(node)) return compile_layers(node, draft);
  draft.read(node.input(kInput), Layout::DenseLastAxis);
  draft.read(node.input(kWeights), Layout::Strided);
  draft.write(node.output(), Layout::DenseLastAxis);
  const Kernels& kernels = draft.kernels;
  if (!ProductKind(node, node.input(kWeights)->rank() - 1).is_real()) {
    const auto in_floats = InFloats::may_suit(node) ? std::make_shared<const InFloats>(kernels, node) : nullptr;
    draft.compiled.plan = [&, in_floats](const Planning& planning) {
      return in_floats && InFloats::suits(node, planning) ? in_floats->plan(planning)
                                                          : plan_integers(kernels, node, planning);
    };
    return;
  }
  draft.read(node.input(kBias));
  draft.compiled.denormals = Denormals::Flush;
  draft.compiled.plan = [&](const Planning& planning) { return plan_floats(kernels, planning); };
  convert_operands_to_floats(draft);
}

constexpr Operator kOperators[] = {{"MatMul", refusal, compile}};

}  // namespace

Operators matmul_operators() { return kOperators; }

}  // namespace ferrule::cpu
