#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/loops.h"
#include "base/mapped_file.h"
#include "support/graphs.h"

namespace ferrule::testing {
namespace {

TEST(ThreadPool, LeavesSignalsToTheOwnersThreads) {
  std::array<int, 2> blocked{};
  meet_a_worker([&](int thread) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    blocked[thread] = sigismember(&mask, SIGTERM);
  });
  EXPECT_EQ(blocked, (std::array{0, 1}));
}

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)  // QEMU and the sanitizer cannot start threads after a fork.
TEST(ThreadPool, StartsAfreshInAForkedChild) {
  ASSERT_TRUE(shares_out(3, 100));
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    meet_a_worker([](int /*thread*/) {});
    _exit(shares_out(3, 100) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}
#endif

TEST(InputFile, DoesNotWaitForTheWriterOfAPipe) {
  const std::string path = text(::testing::TempDir(), "ferrule_pipe_", getpid());
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  EXPECT_EQ(error_of([&] { map_file(path); }), "it is not a regular file");
  unlink(path.c_str());
}

}  // namespace
}  // namespace ferrule::testing
