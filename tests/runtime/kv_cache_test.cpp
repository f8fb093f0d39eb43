#include "language/decoder.h"
#include "runtime/intrusions.h"
#include "runtime/model/graph_model.h"
#include "runtime/models.h"
#include "support/tiny_decoder.h"

namespace ferrule::testing {
namespace {

using enum DataType;

TEST(KvCache, ATokenOfADecoderAllocatesNothing) {
  for (const bool joins : {false, true}) {
    const LoadOptions loading;
    const ModelSource source(std::make_unique<TinyDecoder>(joins), loading);
    language::Decoder decoder(source, {.threads = 1});
    const std::array<Token, 1> token{3};
    decoder.run(token, 1);
    const auto decode = [&] {
      while (decoder.length() < 100) decoder.run(token, 1);
    };
    EXPECT_EQ(count_intrusions(decode).allocations, 0);
  }
}

Model decoder_with_tied_caches(bool joins) {
  const auto file = std::make_shared<TinyDecoder>(joins);
  Signature signature = file->signatures()[0];
  for (Port& output : signature.outputs) output.type = Float32;
  return model_of([file](std::span<const TensorInfo> infos) { return file->import(0, infos); }, signature, {},
                  {.states = {{"present_key", "past_key"}, {"present_value", "past_value"}}});
}

TEST(KvCache, ATiedCacheGrowsWithNoPlanAndNoCopy) {
  Session session(decoder_with_tied_caches(true), {.threads = 1});
  const Tensors inputs{int64s({1, 1}, {3}), int64s({1, 1}, {1})};
  const Tensors logits{Tensor(kFloat, {1, 1, 9})};
  const auto step = [&] { session.run_into(inputs, logits); };
  int most = 0;
  const int first = count_intrusions(step).allocations;
  step();
  for (int k = 2; k < 60; ++k) most = std::max(most, count_intrusions(step).allocations);
  EXPECT_LT(most, first / 2) << "only the prologue is planned";
  for (const StepInfo& each : session.profile(inputs)) {
    EXPECT_FALSE(each.operators.starts_with("Copy") && each.bytes > 100) << each.operators;
  }
  EXPECT_EQ(session.state("past_key").shape(), (Shape{1, 1, 61, 4}));
}

/// Writes a row into a cache of three, and then looks one up, which fails if there is none such.
Model cache_of_a_fixed_size(const LoadOptions& options) {
  Builder builder;
  const auto past = builder.input("past", kFloat, {3, 2});
  const auto present =
      builder.add(ScatterNd{}, {past, builder.input("write", Int64, {1, 1}), builder.input("row", kFloat, {1, 2})});
  builder.output("present", present);
  builder.output("found", builder.add(Gather{}, {present, builder.input("read", Int64, {1})}));
  return builder.build(options);
}

TEST(KvCache, ARunThatFailsUndoesItsUpdate) {
  Session session(cache_of_a_fixed_size({.states = {{"present", "past"}}}));
  session.run({int64s({1, 1}, {1}), floats({1, 2}, {1, 2}), int64s({1}, {0})});
  EXPECT_THROW(session.run({int64s({1, 1}, {1}), floats({1, 2}, {3, 4}), int64s({1}, {7})}), Error);
  EXPECT_TRUE(matches(session.state("past"), floats({3, 2}, {0, 0, 1, 2, 0, 0})));
  session.prepare({{1, 1}, {1, 2}, {1}});
  const Tensors inputs{int64s({1, 1}, {2}), floats({1, 2}, {5, 6}), int64s({1}, {1})};
  const Tensors found{Tensor(kFloat, {1, 2})};
  EXPECT_EQ(count_intrusions([&] { session.run_into(inputs, found); }).allocations, 0);
  EXPECT_TRUE(matches(session.state("past"), floats({3, 2}, {0, 0, 1, 2, 5, 6})));
}

TEST(KvCache, OneTensorMayBeThePastAndThePresent) {
  Session session(cache_of_a_fixed_size({}), {.threads = 1});
  const Tensor cache = floats({3, 2}, {1, 2, 3, 4, 5, 6}).clone();
  const Tensors outputs{cache, Tensor(kFloat, {1, 2})};
  const Tensors inputs{cache, int64s({1, 1}, {0}), floats({1, 2}, {7, 8}), int64s({1}, {2})};
  session.prepare({{3, 2}, {1, 1}, {1, 2}, {1}});
  EXPECT_EQ(count_intrusions([&] { session.run_into(inputs, outputs); }).allocations, 0)
      << "it needs no room for a copy";
  EXPECT_THROW(session.run_into({cache, int64s({1, 1}, {1}), floats({1, 2}, {9, 9}), int64s({1}, {3})}, outputs),
               Error);
  EXPECT_TRUE(matches(cache, floats({3, 2}, {7, 8, 3, 4, 5, 6})));
}

}  // namespace
}  // namespace ferrule::testing
