#include "base/system/processors.h"

#include <sched.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/core_identity.h"
#include "base/made_once.h"
#include "base/system/linux/sysfs.h"

namespace ferrule {
namespace {

// The bits of AT_HWCAP and AT_HWCAP2, from the kernel's asm/hwcap.h. Older C libraries lack some of their names.
enum : uint64_t {
  kCrc32 = 1 << 7,
  kAtomics = 1 << 8,
  kHalfScalars = 1 << 9,
  kHalfVectors = 1 << 10,
  kIdRegisters = 1 << 11,
  kRoundingDoubling = 1 << 12,
  kDotProduct = 1 << 20,
  kInt8Matrices = 1 << 13,
  kBfloat16 = 1 << 14,
  kNeon32 = 1 << 12,
};

std::vector<int> allowed_processors() {
  cpu_set_t set;
  CPU_ZERO(&set);
  sched_getaffinity(0, sizeof set, &set);
  std::vector<int> processors;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) processors.push_back(cpu);
  }
  return processors;
}

CoreTraits own_core() {
#if defined(__aarch64__)
  // Linux then answers for the register, which only it may read.
  if (getauxval(AT_HWCAP) & kIdRegisters) {
    uint64_t midr = 0;
    asm volatile("mrs %0, midr_el1" : "=r"(midr));
    return identify_arm_core(midr);
  }
#endif
  return identify_x86_core();
}

}  // namespace

const Cores& usable_cores() {
  return made_once([] { return find_cores(allowed_processors(), ""); });
}

void run_on(const std::vector<int>& processors) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int cpu : processors) CPU_SET(cpu, &set);
  sched_setaffinity(0, sizeof set, &set);
}

CoreTraits traits_of(int processor) { return find_core_traits(processor, own_core(), ""); }

const CoreTraits& core_traits() {
  return made_once([] {
#if defined(__x86_64__) && defined(__GLIBC__)
    // The C library has asked the processor already, which is quicker than the files and right in a container too.
    CoreTraits told = own_core();
    told.level1_bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE);
    told.level2_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
    if (told.level1_bytes > 0 && told.level2_bytes > 0) return told;
#endif
    const std::vector<int>& preferred = usable_cores().preferred;
    return traits_of(preferred.empty() ? 0 : preferred.back());
  });
}

ArmFeatures arm_features() {
#if defined(__aarch64__)
  constexpr uint64_t kArmv82 = kAtomics | kCrc32 | kRoundingDoubling | kHalfScalars | kHalfVectors | kDotProduct;
  const uint64_t more = getauxval(AT_HWCAP2);
  return {true, (getauxval(AT_HWCAP) & kArmv82) == kArmv82, (more & kInt8Matrices) != 0, (more & kBfloat16) != 0};
#elif defined(__arm__)
  return {(getauxval(AT_HWCAP) & kNeon32) != 0};
#else
  return {};
#endif
}

}  // namespace ferrule
