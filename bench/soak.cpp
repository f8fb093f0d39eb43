// soak [RUNS]: eight threads run four models on changing shapes, a million times by default, and meanwhile load and
// drop the models and their sessions. It fails if an answer is wrong, or if the resident memory grows.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <numeric>
#include <random>
#include <thread>

#include "soak_models.h"

namespace {

using namespace ferrule;

constexpr int kThreads = 8;
constexpr int kRunsPerSession = 50;
constexpr int kRunsPerLoad = 100;
constexpr int64_t kReports = 20;
/// The heap takes a quarter of this many runs to settle. A shorter soak checks only the answers.
constexpr int64_t kRunsToJudgeMemory = 800'000;
constexpr double kFlatMegabytes = 1;  // Single readings wander by about as much.

bool agree(const Tensor& got, const Tensor& wanted) {
  const auto is_near = [](float a, float b) { return std::fabs(a - b) <= 1e-4F; };
  return got.type() == wanted.type() && got.shape() == wanted.shape() &&
         std::equal(got.data<float>(), got.data<float>() + got.size(), wanted.data<float>(), is_near);
}

double resident_megabytes() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return static_cast<double>(pages * sysconf(_SC_PAGESIZE)) / 1e6;
}

class Soak {
 public:
  Soak(const std::string& folder, int64_t runs) : subjects_(soak::make_subjects(folder)), runs_(runs) {
    for (const soak::Subject& subject : subjects_) models_.push_back(load(subject));
  }

  void work(int seed) {
    std::mt19937 random(seed);
    std::vector<std::optional<Session>> sessions(subjects_.size());
    for (int64_t run = ++started_; run <= runs_; run = ++started_) {
      const size_t k = random() % subjects_.size();
      if (random() % kRunsPerLoad == 0) replace_model(k);
      if (!sessions[k] || random() % kRunsPerSession == 0) {
        sessions[k].emplace(latest_model(k), SessionOptions{.threads = static_cast<int>(random() % 3)});
      }
      const soak::Case& drawn = subjects_[k].cases[random() % subjects_[k].cases.size()];
      if (!std::ranges::equal(soak::results_of(sessions[k].value(), drawn.input), drawn.expected, agree)) ++wrong_;
      if (run % (runs_ / kReports) == 0) report(run);
    }
  }

  /// Holds the last quarter's memory against the second's.
  bool judge() const {
    const auto mean_of_quarter = [&](int64_t index) {
      const std::span quarter = std::span(megabytes_).subspan(index * kReports / 4, kReports / 4);
      return std::reduce(quarter.begin(), quarter.end()) / static_cast<double>(quarter.size());
    };
    const double growth = mean_of_quarter(3) - mean_of_quarter(1);
    const bool is_judged = runs_ >= kRunsToJudgeMemory;
    const bool is_flat = growth < kFlatMegabytes;
    std::printf("%d wrong answers. Memory changed by %+.2f MB, which is %s.\n", wrong_.load(), growth,
                !is_judged ? "too early to judge"
                : is_flat  ? "flat"
                           : "growth");
    return wrong_ == 0 && (is_flat || !is_judged);
  }

 private:
  Model load(const soak::Subject& subject) {
    return Model::load(subject.path, {.states = subject.states, .map_files = ++loads_ % 2 == 0});
  }

  /// The old one is unloaded by whichever thread drops the last session on it.
  void replace_model(size_t k) {
    Model model = load(subjects_[k]);
    const std::lock_guard lock(mutex_);
    std::swap(models_[k], model);
  }

  Model latest_model(size_t k) {
    const std::lock_guard lock(mutex_);
    return models_[k];
  }

  void report(int64_t run) {
    const std::lock_guard lock(mutex_);
    megabytes_.push_back(resident_megabytes());
    std::printf("%9lld runs %7d loads %7.2f MB resident\n", static_cast<long long>(run), loads_.load(),
                megabytes_.back());
    std::fflush(stdout);
  }

  const std::vector<soak::Subject> subjects_;
  const int64_t runs_;
  std::atomic<int64_t> started_ = 0;
  std::atomic<int> loads_ = 0;
  std::atomic<int> wrong_ = 0;
  std::mutex mutex_;
  std::vector<Model> models_;
  std::vector<double> megabytes_;
};

}  // namespace

int main(int argc, char** argv) try {
  const int64_t runs = argc > 1 ? std::stoll(argv[1]) : 1'000'000;
  if (argc > 2 || runs < kReports) throw Error("usage: soak [RUNS], of which there are 20 at least");
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / ("ferrule-soak-" + std::to_string(getpid()));
  std::filesystem::create_directory(folder);
  Soak soak(folder, runs);
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (int seed = 0; seed < kThreads; ++seed) threads.emplace_back([&soak, seed] { soak.work(seed); });
  for (std::thread& thread : threads) thread.join();
  std::filesystem::remove_all(folder);
  return soak.judge() ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
