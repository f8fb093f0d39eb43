#include "backends/cpu/comparison.h"

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/emulated_bfloat16.h"
#include "backends/cpu/kernel_set.h"
#include "ferrule/ops/movement.h"
#include "gemm/gemm.h"
#include "support/estimate.h"
#include "tensor/types.h"

namespace ferrule::testing {
namespace {

::testing::AssertionResult agrees(const Tensor& actual, const Tensor& expected, Allowance allowance) {
  if (!is_quantized(expected.type()) || allowance.steps == 0 || actual.shape() != expected.shape()) {
    return matches(actual, expected, is_float(expected.data_type()) ? allowance.tolerance : 0);
  }
  const Ints ours = integers(actual);
  const Ints theirs = integers(expected);
  for (size_t i = 0; i < ours.size(); ++i) {
    if (std::abs(ours[i] - theirs[i]) > allowance.steps) {
      return ::testing::AssertionFailure() << "element " << i << " is " << ours[i] << ", not " << theirs[i];
    }
  }
  return ::testing::AssertionSuccess();
}

/// An emulator is slow, so it is given a share of the seeds.
unsigned share_of(unsigned count) {
  const char* percent = std::getenv("FERRULE_TRIALS_PERCENT");
  return percent ? std::max(1U, count * std::stoi(percent) / 100) : count;
}

/// Each operand is rounded to 8 bits.
constexpr double kBFloat16Rounding = 0x1p-7 + 0x1p-16;
#ifdef __aarch64__
/// Two operands, and the additions to a float16 accumulator, each rounded to 11 bits. There may be 128 of those, but
/// their partial sums are on average half of the whole.
constexpr double kOwnRounding = 66 * 0x1p-11;
#else
constexpr double kOwnRounding = kBFloat16Rounding;
#endif

void expect_within_rounding(const Backend& backend, double rounding, unsigned seed,
                            const std::function<void(Trial&)>& build) {
  Trial trial(seed);
  build(trial);
  Oracle oracle(rounding);
  for (size_t k = 0; k < trial.inputs.size(); ++k) oracle.bind(trial.graph.inputs()[k], {trial.inputs[k]});
  const Estimate expected = oracle[trial.graph.outputs()[0]];
  const int threads = static_cast<int>(1 + (seed + 2) % 3);
  SCOPED_TRACE(text("seed ", seed, ", ", threads, " threads\n", trial.graph));
  EXPECT_EQ(departure(run_graph(std::move(trial.graph), trial.inputs, {&backend}, threads, true)[0], expected), "");
}

}  // namespace

Value* Trial::input(const Tensor& tensor) {
  inputs.push_back(tensor);
  return input_like(graph, tensor);
}

Value* Trial::free_input(const ElementType& type, const Shape& shape) {
  inputs.push_back(random_tensor(random, type, shape));
  Dims sizes(shape);
  std::generate(sizes.begin() + 1, sizes.end() - 1, [] { return Dim::fresh(); });
  return graph.add_input(text("input", inputs.size()), {type, sizes});
}

Value* Trial::strided_input(const ElementType& type, Shape shape) {
  const int64_t length = shape.back();
  shape.back() += 3;
  const Slice last_axis{{std::ssize(shape) - 1}};
  return graph.add(last_axis,
                   {input(type, shape), graph.constant(int64s({1}, {1})), graph.constant(int64s({1}, {1 + length}))});
}

ElementType Trial::quantized(DataType type, float span) {
  const auto [lowest, highest] = range_of(type);
  const auto zero_point = static_cast<int32_t>(chance(4) ? one_of({lowest, highest}) : between(lowest, highest));
  return {type, span / static_cast<float>(highest - lowest), zero_point};
}

void compare_with_reference(unsigned count, Allowance allowance, const std::function<void(Trial&)>& build) {
  count = share_of(count);
  std::vector<Isa> isas = available_isas();
  if (isas.size() > 1 && &cpu::kernels_for(isas[0]) == &cpu::kernels_for(isas[1])) isas.erase(isas.begin());
  for (unsigned seed = 0; seed < count; ++seed) {
    const auto built = [&] {
      Trial trial(seed);
      build(trial);
      return trial;
    };
    Trial first = built();
    const std::string graph = text(first.graph);
    const Tensors expected = run_graph(std::move(first.graph), first.inputs);
    unsigned turn = seed;
    for (const Isa isa : isas) {
      const int threads = static_cast<int>(1 + turn++ % 3);
      SCOPED_TRACE(text("seed ", seed, ", ", name_of(isa), ", ", threads, " threads\n", graph));
      const Tensors actual = run_graph(built().graph, first.inputs, {&cpu_backend(isa)}, threads, allowance.is_fast);
      for (size_t k = 0; k < expected.size(); ++k)
        ASSERT_TRUE(agrees(actual[k], expected[k], allowance)) << "output " << k;
    }
    if (!allowance.is_fast) continue;
    const auto emulated = make_cpu_backend(kernels_with_emulated_bfloat16(isas.back()));
    ASSERT_TRUE(agrees(run_graph(built().graph, first.inputs, {emulated.get()}, 1, true)[0], expected[0], allowance))
        << graph;
  }
}

void compare_halves_with_reference(unsigned count, const std::function<void(Trial&)>& build) {
  const Isa isa = available_isas().back();
  const cpu::Kernels& emulated = kernels_with_emulated_bfloat16(isa);
  const bool has_halves =
      gemm::Gemm::dispatch_for(gemm::library_for(isa), {.allows_16_bit = true}, 2).format().a != cpu::Number::Float;
  for (unsigned seed = 0; seed < share_of(count); ++seed) {
    expect_within_rounding(*make_cpu_backend(emulated), kBFloat16Rounding, seed, build);
    if (has_halves) expect_within_rounding(cpu_backend(isa), kOwnRounding, seed, build);
  }
}

}  // namespace ferrule::testing
