#include <unistd.h>

#include <mutex>

#include "ferrule/frame.h"
#include "runtime/intrusions.h"
#include "runtime/linux/watch.h"
#include "runtime/model_files.h"
#include "runtime/models.h"
#include "tensor/types.h"

namespace ferrule::testing {
namespace {

void expect_real_time(FunctionRef<void()> action) {
  EXPECT_FALSE(makes_system_calls(action));
  EXPECT_EQ(count_intrusions([&] { EXPECT_EQ(count_locks(action), 0); }).allocations, 0);
}

/// Streams through a session that has been prepared but has never run, and compares it with one that just runs.
void expect_real_time_stream(const Model& model, const Tensors& inputs) {
  Session plain(model);
  plain.run(inputs);
  const Tensors expected = plain.run(inputs);
  Tensors outputs;
  for (const Tensor& output : expected) outputs.emplace_back(output.type(), output.shape());
  std::vector<Shape> shapes;
  for (const Tensor& input : inputs) shapes.push_back(input.shape());

  Session session(model, {.threads = 1});
  session.prepare(shapes);
  expect_real_time([&] {
    session.run_into(inputs, outputs);
    session.reset_state();
    session.run_into(inputs, outputs);
    session.run_into(inputs, outputs);
  });
  EXPECT_TRUE(matches(outputs, expected, 1e-5));
}

TEST(RealTime, TheWatchSeesWhatItShould) {
  std::mutex mutex;
  EXPECT_EQ(count_locks([&] { const std::lock_guard lock(mutex); }), 1);
  EXPECT_GE(count_intrusions([] { Tensor(kFloat, {1}); }).allocations, 1);
  if (!makes_system_calls([] { getppid(); })) GTEST_SKIP() << "system calls cannot be watched here";
}

TEST(RealTime, ADelayLine) {
  Builder builder;
  const auto past = builder.input("past", kFloat, {4});
  const auto window = builder.add(Concat{}, {past, builder.input("x", kFloat, {Axis::kFree})});
  builder.output("window", window);
  builder.output("present", builder.add(Slice{{0}}, {window, builder.integers({-4}), builder.integers({INT32_MAX})}));
  expect_real_time_stream(builder.build({.states = {{"present", "past"}}}), {floats({3}, {1, 2, 3})});
}

TEST(RealTime, WeightsThatComeWithEachRun) {
  struct Case {
    Op op;
    Shape input;
    Shape weights;
    int64_t channels;
  };
  const Window same{.padding = Padding::SameUpper};
  const Case cases[] = {
      {MatMul{}, {3, 37}, {37, 21}, 21},
      {MatMul{}, {2, 3, 37}, {2, 37, 21}, 21},
      {Conv{same}, {1, 9, 9, 5}, {7, 2, 2, 5}, 7},
      {Conv{same}, {1, 24, 24, 48}, {48, 3, 3, 48}, 48},
      {Conv{same, 6}, {1, 9, 9, 6}, {6, 3, 3, 1}, 6},
      {ConvTranspose{{.strides = {2, 2}}}, {1, 5, 5, 6}, {6, 3, 3, 4}, 4},
      {ConvTranspose{{.strides = {2}}, 6}, {1, 5, 6}, {6, 3, 1}, 6},
  };
  Random random(1);
  for (const auto& [op, input, weights, channels] : cases) {
    for (const ElementType& type : {ElementType(kFloat), ElementType(DataType::UInt8, 0.1F, 100)}) {
      SCOPED_TRACE(text(op, " on ", type));
      Builder builder;
      const auto x = builder.input("x", type, input);
      const auto w = builder.input("w", type, weights);
      builder.output("y", builder.add(op, {x, w, builder.constant(random_tensor(random, kFloat, {channels}))}, type));
      expect_real_time_stream(builder.build({.backends = {"cpu"}, .precision = Precision::Fast}),
                              {random_tensor(random, type, input), random_tensor(random, type, weights)});
    }
  }
}

TEST(RealTime, Gtcrn) {
  const std::string path = published("gtcrn_denoise_f32.onnx");
  if (path.empty()) GTEST_SKIP() << "the model is not at hand";
  LoadOptions options;
  for (const std::string name : {"conv_cache", "tra_cache", "inter_cache"})
    options.states.push_back({name + "_out", name});
  Random random(1);
  expect_real_time_stream(Model::load(path, options), {random_tensor(random, kFloat, {1, 257, 1, 2})});
}

TEST(RealTime, Silero) {
  const std::string path = published("silero_vad_f32.onnx");
  if (path.empty()) GTEST_SKIP() << "the model is not at hand";
  const Model model = Model::load(path, {.states = {{"stateN", "state"}}});
  Random random(1);
  expect_real_time_stream(model, {random_tensor(random, kFloat, {1, 576}), int64s({}, {16000})});
  expect_real_time_stream(model, {random_tensor(random, kFloat, {1, 288}), int64s({}, {8000})});
}

TEST(RealTime, AFrame) {
  const std::vector<uint8_t> pixels(64 * 48 * 3 / 2, 128);
  const Tensor input(DataType::UInt8, {1, 3, 20, 20});
  expect_real_time([&] { convert_frame({PixelFormat::Nv12, 64, 48, pixels.data()}, input); });
  EXPECT_TRUE(matches(input, filled(DataType::UInt8, input.shape(), 130)));
}

}  // namespace
}  // namespace ferrule::testing
