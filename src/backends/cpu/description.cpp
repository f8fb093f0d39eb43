#include "backends/cpu/description.h"

#include <algorithm>

#include "base/core_traits.h"
#include "base/text.h"
#include "gemm/gemm.h"

namespace ferrule::cpu {
namespace {

std::string describe_microkernels(const gemm::Library& library) {
  using gemm::Arithmetic;
  using gemm::Number;
  const auto name = [](const gemm::Dispatch& dispatch) {
    const gemm::Microkernel& kernel = *dispatch.choose({.m = INT32_MAX});
    return text(kernel.isa, " ", kernel.name);
  };
  const auto name_for = [&](const gemm::Types& types) {
    return name(gemm::Gemm::dispatch_for(library, types, gemm::kGroup));
  };
  return text("microkernels: float32 by ", name_for({}), ", int8 by ",
              name_for({Arithmetic::Requantized, Number::Int8, 0, 8}), ", 4-bit blocks by ",
              name(*library.find(Number::Int8, Number::UInt8, gemm::Layout::Blocks)), ", fast precision by ",
              name_for({.allows_16_bit = true}));
}

}  // namespace

std::vector<std::string> describe(const Cores& cores, Isa isa, CoreTraits (*traits_for)(int processor)) {
  struct Cluster {
    CoreTraits traits;
    bool is_used;
    int count;
  };
  std::vector<Cluster> clusters;
  CoreKind kind = CoreKind::Any;
  for (const int processor : cores.allowed) {
    const CoreTraits traits = traits_for(processor);
    const bool is_used = std::ranges::count(cores.preferred, processor) > 0;
    if (is_used) kind = traits.kind;
    if (clusters.empty() || clusters.back().traits != traits || clusters.back().is_used != is_used)
      clusters.push_back({traits, is_used, 0});
    ++clusters.back().count;
  }
  std::vector<std::string> lines{text(cores.count, " cores, ", isa)};
  for (const auto& [traits, is_used, count] : clusters) {
    lines.push_back(text(count, " x ", traits.name.empty() ? "unnamed core" : traits.name, ", each with ",
                         traits.level1_bytes >> 10, " KiB of L1 and ", traits.level2_bytes >> 10, " KiB of L2 cache",
                         is_used ? "" : ", left idle as the slower kind"));
  }
  lines.push_back(describe_microkernels(gemm::Library(isa, kind)));
  return lines;
}

}  // namespace ferrule::cpu
