#include <thread>

#include "runtime/eventful_model.h"
#include "runtime/model_files.h"

namespace ferrule::testing {
namespace {

Tensors first_results(const Model& model, int64_t rows) {
  return Session(model, {.threads = 2}).run({eventful_input(rows)});
}

TEST(Threads, LoadCompileAndRunAtOnce) {
  const Model shared = eventful_model({}, Compiling::AtFirstRun);
  const Tensors expected = first_results(eventful_model(), 16);
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int round = 0; round < 3; ++round) {
        EXPECT_TRUE(matches(first_results(shared, 16), expected, 1e-5));
        EXPECT_FALSE(shared.steps().empty());
        EXPECT_EQ(Model::load(kDigits).inputs().size(), 1);
      }
    });
  }
}

TEST(Threads, DropLargeOutputsWhileTheSessionGoesOn) {
  constexpr int64_t kRows = 20'000;
  std::vector<std::jthread> readers;
  Session session(accumulator());
  for (int run = 0; run < 8; ++run) {
    const Tensor y = session.run({filled(kFloat, {kRows, 2}, run), floats({1, 2}, {1, 1})})[0];
    readers.emplace_back([y, run] { EXPECT_TRUE(matches(y, filled(kFloat, {kRows, 2}, run + 1))); });
  }
}

}  // namespace
}  // namespace ferrule::testing
