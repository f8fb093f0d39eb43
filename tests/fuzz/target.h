#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

// What libFuzzer calls, and what it offers. It dictates the names.
extern "C" {
int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);
[[gnu::visibility("default")]] size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed);
[[gnu::visibility("default")]] size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* donor,
                                                                size_t donor_size, uint8_t* out, size_t room,
                                                                unsigned seed);
size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);
}

namespace ferrule::fuzz {

inline std::string_view view_of(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// Hands a mutant to libFuzzer, cut to its room.
inline size_t deliver(std::string_view mutant, uint8_t* out, size_t room) {
  return std::ranges::copy(mutant.substr(0, room), out).out - out;
}

/// By libFuzzer's own mutations, which know no structure but learn from the comparisons that the code makes.
inline void scramble(std::string& bytes) {
  constexpr size_t kGrowth = 16;
  const size_t size = bytes.size();
  bytes.resize(size + kGrowth);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
}

/// A broken promise is a finding, as a crash is.
inline void expect(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "untrue: %s\n", promise);
  std::abort();
}

}  // namespace ferrule::fuzz
