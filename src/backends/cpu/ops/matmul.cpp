#include "backends/cpu/conv/convolution.h"
#include "backends/cpu/conv/layers.h"
#include "backends/cpu/conv/support.h"
#include "backends/cpu/numbers.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/ops/block_matmul.h"
#include "backends/cpu/sequence.h"
#include "backends/cpu/walk.h"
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

Step plan_floats(const Kernels& kernels, const Planning& planning) {
  const Matrices m(planning);
  const gemm::Panels panels(kernels.gemm->floats(), {1, m.columns, 1, m.depth});
  const gemm::Dispatch& dispatch = kernels.gemm->floats();
  const gemm::Gemv gemv(*kernels.gemm);
  // Packing in the run adds about half to the time of a small product.
  const int threads = useful_threads(planning.threads, m.flops / 2 / kernels.gemm->floats().macs_per_cycle() * 1.5);
  // An item packs one panel, and multiplies a band of rows by it. Below 48 rows, which is 8 tiles, packing would
  // dominate.
  const int64_t panel_count = element_count(m.batch) * panels.count();
  const int64_t bands =
      std::clamp<int64_t>(ceil_div(threads == 1 ? 1 : 2 * threads, panel_count), 1, ceil_div(m.rows, 48));
  const int64_t thread_bytes = round_up((m.depth + 1) * panels.widest() * 4, kAlignment);
  const bool has_bias = planning.inputs.size() > 2;
  const bool one_row = m.rows == 1 && !has_bias;

  auto run = [=, &dispatch](const Call& call) {
    for_each_range(threads, panel_count * bands, [&](Range items, int thread) {
      float* bias = floats_at(call.scratch + thread * thread_bytes);
      float* packed = bias + panels.widest();
      for (int64_t item = items.begin; item < items.end; ++item) {
        const Walk walk(m.batch, item / bands / panels.count());
        const gemm::Panel panel = panels[item / bands % panels.count()];
        const Range rows = Range{0, m.rows}.part(item % bands, bands);
        const std::byte* left = call.input(0) + walk.offset(m.left) + rows.begin * m.row_stride(m.left);
        const gemm::FloatMatrix right{call.input(1) + walk.offset(m.right), m.depth, m.row_stride(m.right),
                                      m.right.back()};
        std::byte* out =
            call.output() + walk.offset(m.result) + rows.begin * m.row_stride(m.result) + panel.columns.begin * 4;
        call.may_stop_after(rows.size() * panel.width * m.depth);
        // One row would use each packed weight once.
        if (one_row && gemm::Gemv::takes(right)) {
          gemv.multiply(floats_at(left), right, panel.columns, floats_at(out));
        } else {
          if (has_bias) panels.pack_floats(gemm::FloatMatrix{call.input(2), 1, 0, 4}, panel, bias);
          panels.pack_floats(right, panel, packed);
          dispatch.run({.a = {left, m.row_stride(m.left), m.depth * 4},
                        .m = rows.size(),
                        .n = panel.columns.size(),
                        .b = bytes_of(packed),
                        .bias = has_bias ? bias : nullptr,
                        .output_stage = simd::kPlainFloats,
                        .c = {out, m.row_stride(m.result)}});
        }
      }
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

std::string refusal(const Node& node) {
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
  if (compile_block_product(node, draft)) return;
  if (is_layer(node)) return compile_layers(node, draft);
  draft.read(node.input(kInput), Layout::DenseLastAxis);
  draft.read(node.input(kWeights), Layout::Strided);
  draft.write(node.output(), Layout::DenseLastAxis);
  const Kernels& kernels = draft.kernels;
  if (!ProductKind(node, node.input(kWeights)->rank() - 1).is_real()) {
    draft.compiled.plan = [&](const Planning& planning) { return plan_integers(kernels, node, planning); };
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
