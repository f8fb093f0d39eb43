// session_bench MODEL...: what sessions with the default threads get done when two run at once, how long a run takes on
// denormal inputs, and what an idle session costs. A free size is taken as 1.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <future>
#include <random>
#include <thread>

#include "ferrule/session.h"

namespace {

using namespace ferrule;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Tensors = std::vector<Tensor>;

/// Floats are below `bound`, and all else is zero.
Tensors inputs_for(const Model& model, float bound) {
  std::mt19937 random;
  Tensors inputs;
  for (const Port& port : model.inputs()) {
    Shape shape;
    for (const Axis& axis : port.shape.value()) shape.push_back(axis.size == Axis::kFree ? 1 : axis.size);
    const Tensor& input = inputs.emplace_back(port.type, shape);
    std::memset(input.data(), 0, input.byte_size());
    if (port.type != DataType::Float32) continue;
    std::generate_n(input.data<float>(), input.size(),
                    [&] { return std::uniform_real_distribution(0.0F, bound)(random); });
  }
  return inputs;
}

double runs_per_second(Session& session, const Tensors& inputs, Clock::time_point start) {
  double runs = 0;
  for (; Clock::now() < start + 200ms; ++runs) session.run(inputs);
  return runs / std::chrono::duration<double>(Clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

double idle_microseconds_per_second() {
  std::this_thread::sleep_for(10ms);  // The workers spin for one of them.
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(1s);
  return static_cast<double>(std::clock() - before) * 1e6 / CLOCKS_PER_SEC;
}

void measure(const char* path) {
  const Model model = Model::load(path);
  const Tensors usual = inputs_for(model, 1);
  const Tensors denormal = inputs_for(model, 1e-39F);
  Session first(model);
  Session second(model);
  first.run(usual);
  second.run(usual);
  // The kinds take turns, so that a change in the machine's speed meets them all.
  std::vector<double> alone;
  std::vector<double> together;
  std::vector<double> on_denormals;
  for (int round = 0; round < 7; ++round) {
    alone.push_back(runs_per_second(first, usual, Clock::now()));
    on_denormals.push_back(runs_per_second(first, denormal, Clock::now()) / alone.back());
    const Clock::time_point start = Clock::now();
    auto other = std::async(std::launch::async, [&] { return runs_per_second(second, usual, start); });
    const double own = runs_per_second(first, usual, start);
    together.push_back((own + other.get()) / alone.back());
  }
  std::printf("%s\n  %.0f runs a second alone; two at once get %.0f%% of that, and denormal inputs %.0f%%\n", path,
              median(alone), 100 * median(together), 100 * median(on_denormals));
  std::printf("  idle, the process uses %.0f us of processor time in a second\n", idle_microseconds_per_second());
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) throw Error("usage: session_bench MODEL...");
  for (int k = 1; k < argc; ++k) measure(argv[k]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
