// gemm_bench [PATTERN]: each microkernel whose name has PATTERN in it, on one core, over the shapes of real layers.
//
// A cell is billions of multiply-adds a second, and that as a share of the core's float32 peak, which integer and
// 16-bit microkernels can pass. B is packed beforehand. OpenBLAS, if it is installed, packs in each call.
#include <dlfcn.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "base/text.h"
#include "ferrule/peak.h"
#include "gemm/problem.h"

namespace {

using namespace ferrule;

struct Layer {
  const char* name;
  int64_t m;
  int64_t n;
  int64_t k;
};

constexpr Layer kLayers[] = {
    {"decoder", 1, 1536, 576}, {"classifier", 1, 1000, 2048}, {"drafts", 4, 1536, 576},     {"ResNet", 49, 512, 2048},
    {"BERT", 128, 768, 768},   {"prompt", 512, 1536, 576},    {"MobileNet", 3136, 144, 24},
};

/// The best of the runs in a tenth of a second.
double macs_per_second(const Layer& layer, FunctionRef<void()> run) {
  using Clock = std::chrono::steady_clock;
  std::chrono::duration<double> best(1);
  for (const auto end = Clock::now() + std::chrono::milliseconds(100); Clock::now() < end;) {
    const auto start = Clock::now();
    run();
    best = std::min<std::chrono::duration<double>>(best, Clock::now() - start);
  }
  return static_cast<double>(layer.m * layer.n * layer.k) / best.count();
}

/// `measure` gives 0 for a shape that is not taken.
void print_row(const std::string& name, double peak, FunctionRef<double(const Layer&)> measure) {
  std::printf("%-32s", name.c_str());
  for (const Layer& layer : kLayers) {
    const double rate = measure(layer);
    if (rate > 0) {
      std::printf("%9.1f %4.0f%%", rate / 1e9, 100 * rate / peak);
    } else {
      std::printf("%15s", "-");
    }
  }
  std::printf("\n");
}

void print_openblas(double peak) {
  setenv("OPENBLAS_NUM_THREADS", "1", 1);
  void* library = dlopen("libopenblas.so.0", RTLD_NOW);
  if (!library) return;
  using Sgemm = void(int, int, int, int, int, int, float, const float*, int, const float*, int, float, float*, int);
  using Sgemv = void(int, int, int, int, float, const float*, int, const float*, int, float, float*, int);
  auto* sgemm = reinterpret_cast<Sgemm*>(dlsym(library, "cblas_sgemm"));
  auto* sgemv = reinterpret_cast<Sgemv*>(dlsym(library, "cblas_sgemv"));
  print_row("OpenBLAS", peak, [&](const Layer& layer) {
    enum { kRowMajor = 101, kAsItIs = 111, kTransposed = 112 };
    const auto [m, n, k] = std::array{static_cast<int>(layer.m), static_cast<int>(layer.n), static_cast<int>(layer.k)};
    const std::vector<float> a(layer.m * k, 1);
    const std::vector<float> b(layer.n * k, 1);
    std::vector<float> c(layer.m * n);
    return macs_per_second(layer, [&, m = m, n = n, k = k] {
      if (m == 1) return sgemv(kRowMajor, kAsItIs, n, k, 1, b.data(), k, a.data(), 1, 0, c.data(), 1);
      sgemm(kRowMajor, kAsItIs, kTransposed, m, n, k, 1, a.data(), k, b.data(), k, 0, c.data(), n);
    });
  });
}

}  // namespace

int main(int argc, char** argv) {
  // A core that has been idle takes a while to reach its speed.
  const double peak = std::max({measure_peak(1).flops, measure_peak(1).flops, measure_peak(1).flops}) / 2;
  std::printf("%-32s", text("peak ", static_cast<int>(peak / 1e9), " G").c_str());
  for (const Layer& layer : kLayers) std::printf("%15s", layer.name);
  std::printf("\n%-32s", "M x N x K");
  for (const Layer& layer : kLayers) std::printf("%15s", text(layer.m, "x", layer.n, "x", layer.k).c_str());
  std::printf("\n");
  for (const gemm::Microkernel* kernel : testing::runnable_microkernels()) {
    const std::string name = text(kernel->isa, " ", kernel->name);
    if (argc > 1 && name.find(argv[1]) == std::string::npos) continue;
    print_row(name, peak, [&](const Layer& layer) {
      if (layer.m > kernel->max_m) return 0.0;
      testing::Problem problem(*kernel, layer.m, layer.n, 1, layer.k, 0);
      return macs_per_second(layer, [&] { problem.run(); });
    });
  }
  print_openblas(peak);
}
