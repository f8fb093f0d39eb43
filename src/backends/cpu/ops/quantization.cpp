#include "ferrule/ops/quantization.h"

#include "backends/cpu/numbers.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/work.h"

namespace ferrule::cpu {
namespace {

using Extremes = std::array<float, 2>;

/// Both include 0.
Extremes find_extremes(const Kernels& kernels, const float* x, int64_t length, int threads) {
  std::array<Extremes, kMaxThreads> parts;
  threads = static_cast<int>(std::min<int64_t>(threads, length));
  parallel_for(threads, threads, [&](int64_t index, int /*thread*/) {
    const Range part = Range{0, length}.part(index, threads);
    kernels.row.find_range(x + part.begin, part.size(), parts[index].data());
  });
  Extremes all{};
  for (const Extremes& part : std::span(parts).first(threads))
    all = {std::min(all[0], part[0]), std::max(all[1], part[1])};
  return all;
}

Step plan_dynamic(const Kernels& kernels, const DynamicQuantize& op, const Planning& planning) {
  const int64_t rows = planning.outputs[1].size();
  const int64_t length = planning.inputs[0].size() / rows;
  const int threads = useful_threads(planning.threads, static_cast<double>(rows * length) / 2);
  const int row_threads = rows == 1 ? threads : 1;
  const bool is_unsigned = op.scheme == DynamicScheme::Unsigned;
  const MapKernel quantize = is_unsigned ? kernels.map.quantize : kernels.map.quantize_away_from_zero;
  const float lowest = is_unsigned ? 0 : op.scheme == DynamicScheme::Symmetric ? -127 : -128;

  return {[=, &kernels](const Call& call) {
    for_each_range(threads, rows, [&](Range own, int /*thread*/) {
      for (int64_t r = own.begin; r < own.end; ++r) {
        const float* x = call.input<float>() + r * length;
        const Extremes range = find_extremes(kernels, x, length, row_threads);
        const DynamicQuantize::Parameters chosen = op.parameters(range[0], range[1]);
        call.output<float>(1)[r] = chosen.scale;
        call.output<uint8_t>(2)[r] = chosen.zero_point;
        const Coding coding{is_unsigned ? Number::UInt8 : Number::Int8,
                            is_unsigned ? chosen.scale : chosen.inverse_scale, chosen.zero_point};
        const MapConstants constants{.alpha = lowest, .beta = is_unsigned ? 255.0F : 127.0F, .out = coding};
        for_each_range(row_threads, length, [&](Range part, int /*thread*/) {
          quantize(
              {1, part.size(), {{bytes_of(x + part.begin)}}, {call.output() + r * length + part.begin}, &constants});
        });
      }
    });
  }};
}

void compile(const Node& node, Draft& draft) {
  draft.read(node.input(0));
  for (const Value* output : node.outputs) draft.write(output);
  draft.compiled.plan = [&node, &kernels = draft.kernels](const Planning& planning) {
    return plan_dynamic(kernels, *node.as<DynamicQuantize>(), planning);
  };
}

std::string refusal(const Node& node) {
  return node.input(0)->type == DataType::Float32 ? "" : text("it has no kernel for ", node.input(0)->type);
}

constexpr Operator kOperators[] = {{"DynamicQuantize", refusal, compile}};

}  // namespace

Operators quantization_operators() { return kOperators; }

}  // namespace ferrule::cpu
