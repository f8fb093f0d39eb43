#include "base/system/processors.h"

#include <pthread.h>
#include <sys/sysctl.h>

#include <algorithm>
#include <array>

#include "base/made_once.h"
#include "base/text.h"

// macOS groups cores into levels, the fastest first, and has no numbers for them. Here they count from the slowest.
namespace ferrule {
namespace {

/// 0 if the system has no such entry. One of 32 bits fills the lower half.
int64_t number_named(const std::string& name) {
  int64_t number = 0;
  size_t size = sizeof number;
  return sysctlbyname(name.c_str(), &number, &size, nullptr, 0) == 0 ? number : 0;
}

}  // namespace

const Cores& usable_cores() {
  return made_once([] {
    const int64_t all = std::max<int64_t>(number_named("hw.logicalcpu"), 1);
    const int64_t fast = number_named("hw.perflevel0.logicalcpu");
    Cores cores{.mixed = fast > 0 && fast < all};
    for (int processor = 0; processor < all; ++processor) {
      cores.allowed.push_back(processor);
      if (!cores.mixed || processor >= all - fast) cores.preferred.push_back(processor);
    }
    cores.count = static_cast<int>(cores.preferred.size());
    return cores;
  });
}

// A thread cannot be pinned, but one of this class gets a performance core if any is free.
void run_on(const std::vector<int>& /*processors*/) { pthread_set_qos_class_self_np(QOS_CLASS_USER_INITIATED, 0); }

CoreTraits traits_of(int processor) {
  std::array<char, 128> name{};
  size_t size = name.size() - 1;
  sysctlbyname("machdep.cpu.brand_string", name.data(), &size, nullptr, 0);
  CoreTraits traits{name.data()};
  const bool is_fast = processor >= usable_cores().preferred.front();
  const auto fact = [&](const char* key) { return number_named(text("hw.perflevel", is_fast ? 0 : 1, ".", key)); };
  if (fact("l1dcachesize") > 0) traits.level1_bytes = fact("l1dcachesize");
  if (fact("cpusperl2") > 0) traits.level2_bytes = fact("l2cachesize") / fact("cpusperl2");
  return traits;
}

const CoreTraits& core_traits() {
  return made_once([] { return traits_of(usable_cores().preferred.back()); });
}

ArmFeatures arm_features() {
  const auto has = [](const char* feature) { return number_named(text("hw.optional.arm.FEAT_", feature)) != 0; };
  return {number_named("hw.optional.arm64") != 0, has("DotProd") && has("FP16") && has("LSE") && has("RDM"),
          has("I8MM"), has("BF16")};
}

}  // namespace ferrule
