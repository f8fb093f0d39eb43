#pragma once

#include <cstdint>

namespace ferrule {

/// While it lives, this thread takes denormal floats as zero. Many processors are a hundred times slower on them.
class FlushDenormals {
 public:
  FlushDenormals() : saved_(read_mode()) { write_mode(saved_ | kFlush); }
  ~FlushDenormals() { write_mode(saved_); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
#if defined(__x86_64__)
  static constexpr uint64_t kFlush = 0x8040;
  static uint64_t read_mode() { return __builtin_ia32_stmxcsr(); }
  static void write_mode(uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<uint32_t>(mode)); }
#elif defined(__aarch64__)
  static constexpr uint64_t kFlush = 1 << 24;
  static uint64_t read_mode() {
    uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
  static constexpr uint64_t kFlush = 0;
  static uint64_t read_mode() { return 0; }
  static void write_mode(uint64_t /*mode*/) {}
#endif

  uint64_t saved_;
};

}  // namespace ferrule
