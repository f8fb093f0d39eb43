#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <latch>
#include <thread>

#include "runtime/eventful_model.h"
#include "runtime/model_files.h"

namespace ferrule::testing {
namespace {

[[maybe_unused]] Tensors first_results(const Model& model, int64_t rows) {
  return Session(model, {.threads = 2}).run({eventful_input(rows)});
}

// QEMU and the sanitizers cannot be relied on in the child of a process that has threads.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)
bool holds_in_a_child(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(300);
    _exit(check() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST(Fork, WhileAnotherThreadLoadsAndRuns) {
  const Model model = eventful_model({}, Compiling::AtFirstRun);
  const Tensor x = eventful_input(16);
  Session session(model, {.threads = 2});
  session.run({x});
  const Tensors expected = Session(session).run({x});
  const std::jthread other([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      Model::load(kDigits);
      Session(model, {.threads = 2}).run({x});
    }
  });
  for (int child = 0; child < 20; ++child) {
    ASSERT_TRUE(holds_in_a_child([&] {
      return matches(session.run({x}), expected) && !Model::load(kDigits).steps().empty() && !model.steps().empty();
    }));
  }
}

TEST(Fork, WhileAnotherThreadCompilesTheSameModel) {
  std::atomic<bool> is_first = true;
  std::latch compiling(1);
  std::latch forked(1);
  const auto hold_up_the_first = [&] {
    if (!is_first.exchange(false)) return;
    compiling.count_down();
    forked.wait();
  };
  const Model model = eventful_model({}, Compiling::AtFirstRun, {.infer = hold_up_the_first});
  const Tensors expected = first_results(eventful_model(), 2);
  const std::jthread other([&] { EXPECT_TRUE(matches(first_results(model, 2), expected, 1e-5)); });
  compiling.wait();
  EXPECT_TRUE(holds_in_a_child([&] { return bool(matches(first_results(model, 2), expected, 1e-5)); }));
  forked.count_down();
}
#endif

}  // namespace
}  // namespace ferrule::testing
