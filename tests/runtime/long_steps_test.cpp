#include "runtime/models.h"

namespace ferrule::testing {
namespace {

/// A model of one step, of some hundred million multiplications.
Model one_long_step(const Op& op, const std::vector<Shape>& shapes, const std::string& backend) {
  Builder builder;
  std::vector<Builder::Value> operands{builder.input("x", kFloat, shapes[0])};
  for (size_t k = 1; k < shapes.size(); ++k)
    operands.push_back(builder.constant(filled(kFloat, shapes[k], 0.5).clone()));
  builder.output("y", builder.add(op, operands));
  return builder.build({.backends = {backend}});
}

TEST(Cancellation, IsAskedInsideALongStep) {
  const std::pair<Op, std::vector<Shape>> cases[] = {
      {MatMul{}, {{2048, 1024}, {1024, 512}}},
      {Conv{}, {{1, 200, 200, 64}, {64, 3, 3, 64}}},
      {Attention{}, {{1, 2, 2048, 64}, {1, 2, 2048, 64}, {1, 2, 2048, 64}}},
  };
  for (const auto& [op, shapes] : cases) {
    for (const std::string backend : {"cpu", "reference"}) {
      for (const int threads : {1, 2}) {
        // The first question comes before the step.
        int questions = 0;
        Session session(one_long_step(op, shapes, backend),
                        {.threads = threads, .cancelled = [&] { return ++questions > 1; }});
        // Only the caller's thread asks, and on a busy machine the other may do a whole step meanwhile.
        const auto run_a_few_times = [&, &shape = shapes[0]] {
          for (int run = 0; run < (threads == 1 ? 1 : 10); ++run, questions = 0)
            session.run({filled(kFloat, shape, 1).clone()});
        };
        EXPECT_THROW(run_a_few_times(), Cancelled) << op.name() << " on " << backend;
      }
    }
  }
}

TEST(Steps, SayWhenPlanningFellBackToTheReference) {
  Builder builder;
  builder.output("y", builder.add(Reduce{ReduceKind::Sum, {1}}, {builder.input("x", kFloat, {2, Axis::kFree})}));
  Session session(builder.build());
  session.run({filled(kFloat, {2, 3}, 1).clone()});
  EXPECT_EQ(session.steps().at(0).backend, "cpu");
  session.run({Tensor(kFloat, {2, 0})});
  EXPECT_EQ(session.steps().at(0).backend, "reference");
  EXPECT_EQ(session.steps().at(0).fallback, "cpu: an input is empty");
}

}  // namespace
}  // namespace ferrule::testing
