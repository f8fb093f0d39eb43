#include "gemm/library.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/made_once.h"
#include "base/system/processors.h"

namespace ferrule::gemm {
namespace {

/// Of one multiply-add for each of `m` rows. A tile that is not full is taken to cost as much as a full one.
double cycles_of(const Microkernel& kernel, int64_t m) {
  return static_cast<double>(round_up(m, kernel.mr)) / kernel.macs_per_cycle;
}

/// Of equals it takes the later, which is of the later instruction set.
const Microkernel* cheapest(std::span<const Microkernel* const> kernels, int64_t m) {
  const Microkernel* best = nullptr;
  for (const Microkernel* kernel : kernels) {
    if (m <= kernel->max_m && (!best || cycles_of(*kernel, m) <= cycles_of(*best, m))) best = kernel;
  }
  return best;
}

bool suits(const Microkernel& kernel, Isa isa, CoreKind core) {
  return extends(isa, isa_named(kernel.isa)) && (kernel.cores == CoreKind::Any || kernel.cores == core);
}

}  // namespace

Dispatch::Dispatch(std::span<const Microkernel* const> of_one_format, const simd::MoveKernels& moves)
    : fastest_(std::ranges::max(of_one_format, {}, &Microkernel::macs_per_cycle)), moves_(&moves) {
  constexpr int64_t kManyRows = 1 << 20;
  for (int64_t m = 0; m <= kFewRows; ++m) by_rows_[m] = cheapest(of_one_format, m == 0 ? kManyRows : m);
}

Library::Library(Isa isa, CoreKind core, std::span<const Microkernel> all) {
  std::vector<const Microkernel*> left;
  for (const Microkernel& kernel : all) {
    if (suits(kernel, isa, core)) left.push_back(&kernel);
  }
  const std::vector<const Microkernel*> suitable = left;
  std::erase_if(left, [&](const Microkernel* general) {
    return general->cores == CoreKind::Any && std::ranges::any_of(suitable, [&](const Microkernel* own) {
             return own->cores != CoreKind::Any && own->format == general->format && own->max_m == general->max_m;
           });
  });
  while (!left.empty()) {
    const Format format = left.front()->format;
    const auto others = std::ranges::stable_partition(left, [&](const Microkernel* x) { return x->format == format; });
    formats_.emplace_back(std::span(left.begin(), others.begin()), simd::move_kernels(isa));
    left.erase(left.begin(), others.begin());
  }
}

const Dispatch* Library::find(Number a, Number b, Layout layout) const {
  const Dispatch* best = nullptr;
  for (const Dispatch& dispatch : formats_) {
    const Format& format = dispatch.format();
    const Layout own = format.layout == Layout::PlanarPanels ? Layout::Panels : format.layout;
    if (format.a != a || format.b != b || own != layout) continue;
    if (!best || dispatch.macs_per_cycle() >= best->macs_per_cycle()) best = &dispatch;
  }
  return best;
}

const Library& library_for(Isa isa) {
  const auto& libraries = made_once([] {
    std::vector<Library> all;
    all.reserve(kIsaCount);
    for (size_t k = 0; k < kIsaCount; ++k) all.emplace_back(static_cast<Isa>(k), core_traits().kind);
    return all;
  });
  return libraries[static_cast<size_t>(isa)];
}

}  // namespace ferrule::gemm
