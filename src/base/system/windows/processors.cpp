#include "base/system/processors.h"

#include <algorithm>
#include <bit>

#include "base/core_identity.h"
#include "base/function_ref.h"
#include "base/made_once.h"
#include "base/system/windows/api.h"

// Only the process's own group of processors counts, which has at most 64.
namespace ferrule {
namespace {

using Record = SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX;

void for_each_record(LOGICAL_PROCESSOR_RELATIONSHIP kind, FunctionRef<void(const Record&)> visit) {
  DWORD size = 0;
  GetLogicalProcessorInformationEx(kind, nullptr, &size);
  std::vector<std::byte> records(size);
  const auto at = [&](size_t offset) { return reinterpret_cast<Record*>(records.data() + offset); };
  if (!GetLogicalProcessorInformationEx(kind, at(0), &size)) return;
  for (size_t offset = 0; offset < size; offset += at(offset)->Size) visit(*at(offset));
}

GROUP_AFFINITY own_affinity() {
  GROUP_AFFINITY affinity{.Mask = 1};
  GetThreadGroupAffinity(GetCurrentThread(), &affinity);
  return affinity;
}

bool includes(const GROUP_AFFINITY& set, int processor) {
  return set.Group == own_affinity().Group && (set.Mask >> processor & 1) != 0;
}

}  // namespace

// Intel's efficient cores have about three quarters of the speed of the others, so all are used, as on Linux.
const Cores& usable_cores() {
  return made_once([] {
    Cores cores;
    const KAFFINITY allowed = own_affinity().Mask;
    for (int processor = 0; processor < std::bit_width(allowed); ++processor) {
      if (allowed >> processor & 1) cores.allowed.push_back(processor);
    }
    cores.preferred = cores.allowed;
    cores.count = std::popcount(allowed);
    return cores;
  });
}

void run_on(const std::vector<int>& processors) {
  DWORD_PTR mask = 0;
  for (const int processor : processors) mask |= DWORD_PTR{1} << processor;
  SetThreadAffinityMask(GetCurrentThread(), mask);
}

CoreTraits traits_of(int processor) {
  CoreTraits traits = identify_x86_core();
  traits.name = brand_of_own_core();
  int threads_in_a_core = 1;
  for_each_record(RelationProcessorCore, [&](const Record& core) {
    const GROUP_AFFINITY& threads = core.Processor.GroupMask[0];
    if (includes(threads, processor)) threads_in_a_core = std::popcount(threads.Mask);
  });
  for_each_record(RelationCache, [&](const Record& record) {
    const CACHE_RELATIONSHIP& cache = record.Cache;
    if (cache.Type == CacheInstruction || cache.CacheSize == 0 || !includes(cache.GroupMask, processor)) return;
    const int cores = std::max(std::popcount(cache.GroupMask.Mask) / threads_in_a_core, 1);
    if (cache.Level == 1) traits.level1_bytes = cache.CacheSize;
    if (cache.Level == 2) traits.level2_bytes = cache.CacheSize / cores;
  });
  return traits;
}

// Windows numbers the performance cores first.
const CoreTraits& core_traits() {
  return made_once([] { return traits_of(usable_cores().preferred.front()); });
}

ArmFeatures arm_features() { return {}; }

}  // namespace ferrule
