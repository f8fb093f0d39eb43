#pragma once

#include <string_view>
#include <vector>

namespace ferrule {

/// The instruction sets that have kernels. Within an architecture, later ones are preferred.
enum class Isa { Portable, Avx2, AvxVnni, Avx512, Avx512Vnni, Avx512Bf16, Neon32, Neon, NeonDot, NeonI8mm, NeonBf16 };

inline constexpr size_t kIsaCount = static_cast<size_t>(Isa::NeonBf16) + 1;

/// As FERRULE_ISA spells it, such as "avx2".
std::string_view name_of(Isa isa);
/// Fails, and lists the names, if there is no such set.
Isa isa_named(std::string_view name);
/// Whether every processor that has `isa` can run the kernels of `other`.
bool extends(Isa isa, Isa other);

/// Those of the build that this processor and operating system can run, the preferred one last.
std::vector<Isa> available_isas();
/// The preferred one, up to the cap in the environment variable FERRULE_ISA. Fails if that names none.
Isa chosen_isa();

}  // namespace ferrule
