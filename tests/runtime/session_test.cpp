#include <thread>

#include "runtime/intrusions.h"
#include "runtime/models.h"

namespace ferrule::testing {
namespace {

const Tensor kOnes = floats({1, 2}, {1, 1});

Tensor rows(int64_t count, double value) { return filled(kFloat, {count, 2}, value).clone(); }
Model streaming() { return accumulator({.states = {{"next", "total"}}}); }

TEST(Session, TakesNewShapesWithNoReload) {
  Session session(accumulator());
  for (const int64_t count : {1, 5, 0, 300, 2, 5}) {
    EXPECT_TRUE(matches(session.run({rows(count, 2), kOnes}), {rows(count, 3), rows(1, 1 + 2 * count)}));
  }
}

TEST(Session, ARepeatedRunAllocatesOnlyItsOutputs) {
  Session session(accumulator());
  const Tensors inputs{rows(5, 2), kOnes};
  const Tensors first = session.run(inputs);
  const Intrusions of_outputs = count_intrusions([&] { Tensors{first[0].clone(), first[1].clone()}; });
  EXPECT_EQ(count_intrusions([&] { session.run(inputs); }).allocations, of_outputs.allocations);
  session.run({rows(5, 9), kOnes});
  EXPECT_TRUE(matches(first[0], rows(5, 3)));
}

TEST(Session, ReusesALargeOutputOnlyOnceItIsDropped) {
  constexpr int64_t kRows = 20'000;
  std::optional<Session> session(accumulator());
  const Tensor kept = session->run({rows(kRows, 2), kOnes})[0].slice(0, 0, 1);
  const void* dropped = session->run({rows(kRows, 5), kOnes})[0].data();
  const Tensor other = rows(kRows, 7);
  const Tensor last = session->run({other, kOnes})[0];
  session.reset();
  EXPECT_EQ(last.data(), dropped);
  EXPECT_TRUE(matches({kept, last}, {rows(1, 3), rows(kRows, 8)}));
}

TEST(Session, RunsByName) {
  Session session(accumulator());
  EXPECT_TRUE(matches(session.run_named({{"total", kOnes}, {"x", rows(3, 2)}}).at("next"), rows(1, 7)));
  EXPECT_TRUE(fails_with([&] { session.run_named({{"x", kOnes}}); }, "input 'total' is missing"));
  EXPECT_TRUE(fails_with([&] { session.run_named({{"z", kOnes}}); }, "no input 'z'; the inputs are [x, total]"));
}

TEST(Session, ReadsInputsOfAnyStridesAndAlignment) {
  Session session(accumulator());
  const Tensor columns = floats({2, 3}, {1, 2, 3, 4, 5, 6}).permute(Shape{1, 0});
  alignas(4) std::array<std::byte, 9> bytes{};
  const Tensor unaligned(kFloat, {1, 2}, &bytes[1]);
  copy(kOnes, unaligned);
  EXPECT_TRUE(matches(session.run({columns.slice(0, 2, 3, -1), unaligned})[0], floats({3, 2}, {4, 7, 3, 6, 2, 5})));
}

TEST(Session, FillsTheCallersTensors) {
  Session session(accumulator());
  const Tensor wide = filled(kFloat, {2, 4}, -1).clone();
  const Tensor next(kFloat, {1, 2});
  session.run_into({rows(2, 2), kOnes}, {wide.slice(1, 1, 2), next});
  EXPECT_TRUE(matches({wide, next}, {floats({2, 4}, {-1, 3, 3, -1, -1, 3, 3, -1}), rows(1, 5)}));
  session.run_into({rows(3, 2), kOnes}, {Tensor(), next});
  EXPECT_TRUE(matches(next, rows(1, 7)));
}

TEST(Session, AnOutputMayBeAnInput) {
  const Tensor x = rows(2, 2);
  const Tensor total = rows(1, 1);
  Session(accumulator()).run_into({x, total}, {x, total});
  EXPECT_TRUE(matches({x, total}, {rows(2, 3), rows(1, 5)}));
}

TEST(Session, SaysWhatIsWrongAndStaysUsable) {
  Session session(accumulator());
  const auto refuses = [&](const Tensors& inputs, std::string_view words) {
    return fails_with([&] { session.run(inputs); }, words);
  };
  EXPECT_TRUE(refuses({kOnes}, "2 inputs [x, total], but got 1"));
  EXPECT_TRUE(refuses({kOnes, Tensor()}, "'total' is missing"));
  EXPECT_TRUE(refuses({kOnes, Tensor(kFloat, {1, 2}, nullptr)}, "'total' has no memory"));
  EXPECT_TRUE(refuses({int64s({1, 2}, {1, 1}), kOnes}, "'x' must be float32, not int64"));
  EXPECT_TRUE(refuses({floats({2}, {1, 1}), kOnes}, "'x' must have shape [?, 2], not [2]"));
  EXPECT_TRUE(fails_with([&] { session.run({kOnes, kOnes}, "other"); }, "no signature 'other'"));
  EXPECT_TRUE(fails_with([&] { session.prepare({{-1, 2}, {1, 2}}); }, "negative size"));
  EXPECT_TRUE(fails_with([&] { session.run_into({kOnes, kOnes}, {rows(3, 0), Tensor()}); }, "'y' has shape [1, 2]"));
  EXPECT_TRUE(fails_with([&] { session.run_into({kOnes, kOnes}, {}); }, "2 outputs [y, next], but got 0"));
  EXPECT_TRUE(fails_with([&] { Session(accumulator(), {.threads = -1}); }, "threads is -1"));
  EXPECT_TRUE(fails_with([&] { accumulator({.backends = {"npu"}}); }, "no back end 'npu'"));
  EXPECT_TRUE(matches(session.run({kOnes, kOnes})[0], rows(1, 2)));
}

TEST(Session, PlansWhatFollowsADataDependentSizeOnArrival) {
  Builder builder;
  const auto x = builder.input("x", kFloat, {4});
  const auto found = builder.add_node(NonZero{}, {x});
  const auto places = builder.add(Slice{{0}}, {found[0], builder.integers({0}), found[1]});
  builder.output("y", builder.add(Unary{UnaryKind::Neg}, {builder.add(GatherNd{}, {x, places})}));
  Session session(builder.build());
  session.prepare({{4}});
  EXPECT_TRUE(matches(session.run({floats({4}, {0, 5, 0, 7})})[0], floats({2}, {-5, -7})));
  EXPECT_TRUE(matches(session.run({floats({4}, {0, 0, 0, 0})})[0], floats({0}, {})));
  EXPECT_TRUE(matches(session.run({floats({4}, {1, 0, 2, 3})})[0], floats({3}, {-1, -2, -3})));
}

TEST(Session, TellsPlansApartByTheElementsThatGiveSizes) {
  Builder builder;
  const auto x = builder.input("x", kFloat, {6});
  builder.output("y", builder.add(Reshape{}, {x, builder.input("shape", DataType::Int64, {2})}));
  Session session(builder.build());
  const Tensor six = floats({6}, {1, 2, 3, 4, 5, 6});
  EXPECT_TRUE(matches(session.run({six, int64s({2}, {2, 3})})[0], six.reshape({2, 3})));
  EXPECT_TRUE(fails_with([&] { session.run({six, int64s({2}, {4, 4})}); }, "Reshape"));
  EXPECT_TRUE(matches(session.run({six, int64s({2}, {-1, 2})})[0], six.reshape({3, 2})));
}

TEST(Session, ManyShareOneModel) {
  const Model model = streaming();
  std::vector<Tensor> totals(4);
  std::vector<std::thread> threads;
  for (int k = 0; k < 4; ++k) {
    threads.emplace_back([&, k] {
      Session session(model, {.threads = 2});
      for (int run = 1; run <= 40; ++run) session.run({rows(run, k)});
      totals[k] = session.state("total");
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (int k = 0; k < 4; ++k) EXPECT_TRUE(matches(totals[k], rows(1, 820 * k)));
}

TEST(State, ATiedPairLeavesThePortsAndLasts) {
  Session session(streaming());
  EXPECT_EQ(session.model().inputs().size() + session.model().outputs().size(), 2);
  EXPECT_EQ(session.state_names(), std::vector<std::string>{"total"});
  for (const int expected : {1, 2, 3}) EXPECT_TRUE(matches(session.run({kOnes}), {rows(1, expected)}));
  session.reset_state();
  EXPECT_TRUE(matches(session.run({kOnes}), {rows(1, 1)}));
}

TEST(State, ACopyOfASessionGoesItsOwnWay) {
  Session first(streaming());
  first.set_state("total", rows(1, 10));
  Session second = first;
  const Tensor snapshot = first.state("total");
  first.run({rows(1, 5)});
  second.run({kOnes});
  EXPECT_TRUE(
      matches({snapshot, first.state("total"), second.state("total")}, {rows(1, 10), rows(1, 15), rows(1, 11)}));
  second.reset_state();
  EXPECT_TRUE(matches(second.state("total"), rows(1, 0)));
}

TEST(State, MayGrowAlongAFreeAxis) {
  Builder builder;
  const auto past = builder.input("past", kFloat, {Axis::kFree, 2});
  builder.output("present", builder.add(Concat{}, {past, builder.input("x", kFloat, {1, 2})}));
  Session session(builder.build({.states = {{"present", "past"}}}));
  session.set_state("past", rows(0, 0));
  for (int run = 0; run < 40; ++run) session.run({kOnes});
  EXPECT_TRUE(matches(session.state("past"), rows(40, 1)));
}

TEST(State, IsUntouchedByPreparingAndByACancelledRun) {
  int steps_left = 1000;
  Session session(streaming(), {.cancelled = [&] { return steps_left-- == 0; }});
  session.run({kOnes});
  session.prepare({{7, 2}});
  steps_left = 1;
  EXPECT_THROW(session.run({kOnes}), Cancelled);
  EXPECT_TRUE(matches(session.run({kOnes}), {rows(1, 2)}));
}

TEST(State, MistakesAreNamed) {
  EXPECT_TRUE(fails_with([] { accumulator({.states = {{"z", "total"}}}); }, "no output 'z'"));
  EXPECT_TRUE(fails_with([] { accumulator({.states = {{"next", "total"}, {"y", "total"}}}); }, "no input 'total'"));
  Session session(streaming());
  EXPECT_TRUE(fails_with([&] { session.state("z"); }, "no state 'z'; the states are [total]"));
  EXPECT_TRUE(fails_with([&] { session.set_state("total", rows(2, 0)); }, "has shape [1, 2], not [2, 2]"));
  EXPECT_TRUE(fails_with([&] { session.set_state("total", int64s({1, 2}, {0, 0})); }, "must be float32, not int64"));
}

}  // namespace
}  // namespace ferrule::testing
