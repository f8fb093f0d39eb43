#pragma once

#include <cstdint>

namespace ferrule {

/// Flushing takes denormal floats as zero. Many processors are a hundred times slower on them, so products flush.
enum class Denormals : uint8_t { Keep, Flush };

/// While it lives, this thread rounds to nearest, keeps denormals and traps on nothing, whatever its owner had set.
class FloatMode {
 public:
  FloatMode() : saved_(read()) { write((saved_ & kFlags) | kPlain); }
  ~FloatMode() { write(saved_); }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;

  static Denormals denormals() { return read() & kFlush ? Denormals::Flush : Denormals::Keep; }
  static void set(Denormals denormals) { write((read() & ~kFlush) | (denormals == Denormals::Flush ? kFlush : 0)); }

 private:
#if defined(__x86_64__)
  /// The exceptions so far are in the same register, and changing those is slow.
  static constexpr uint64_t kFlags = 0x3F;
  static constexpr uint64_t kPlain = 0x1F80;
  static constexpr uint64_t kFlush = 0x8040;
  static uint64_t read() { return __builtin_ia32_stmxcsr(); }
  static void write(uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<uint32_t>(mode)); }
#elif defined(__aarch64__)
  static constexpr uint64_t kFlags = 0;
  static constexpr uint64_t kPlain = 0;
  static constexpr uint64_t kFlush = 1 << 24;
  static uint64_t read() {
    uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#elif defined(__arm__) && defined(__ARM_FP)
  static constexpr uint64_t kFlags = 0x9F;
  static constexpr uint64_t kPlain = 0;
  static constexpr uint64_t kFlush = 1 << 24;
  static uint64_t read() {
    uint32_t mode = 0;
    asm volatile("vmrs %0, fpscr" : "=r"(mode));
    return mode;
  }
  static void write(uint64_t mode) { asm volatile("vmsr fpscr, %0" : : "r"(static_cast<uint32_t>(mode)) : "memory"); }
#else
  static constexpr uint64_t kFlags = 0;
  static constexpr uint64_t kPlain = 0;
  static constexpr uint64_t kFlush = 0;
  static uint64_t read() { return 0; }
  static void write(uint64_t /*mode*/) {}
#endif

  uint64_t saved_;
};

/// Within a FloatMode: keeps or flushes denormals until the end of the scope. It costs little if nothing changes.
class ScopedDenormals {
 public:
  explicit ScopedDenormals(Denormals wanted) : outer_(FloatMode::denormals()), current_(outer_) { change_to(wanted); }
  ~ScopedDenormals() { change_to(outer_); }
  ScopedDenormals(const ScopedDenormals&) = delete;
  ScopedDenormals& operator=(const ScopedDenormals&) = delete;

  void change_to(Denormals wanted) {
    if (wanted != current_) FloatMode::set(current_ = wanted);
  }

 private:
  Denormals outer_;
  Denormals current_;
};

}  // namespace ferrule
