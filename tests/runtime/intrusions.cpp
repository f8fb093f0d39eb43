#include "runtime/intrusions.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>

#include "support/system.h"

namespace {

thread_local ferrule::testing::Intrusions seen;

std::atomic<int64_t> living = 0;
/// Allocations are numbered from the start of a Shortage, and those in [first_to_fail, end_of_failing) fail.
std::atomic<int64_t> numbered = 0;
std::atomic<int64_t> first_to_fail = 0;
std::atomic<int64_t> end_of_failing = 0;

// The counts are relaxed, so that they hide no race from the thread sanitizer.
void* counted_allocation(size_t bytes, size_t alignment) noexcept {
  ++seen.allocations;
  const int64_t number = numbered.fetch_add(1, std::memory_order_relaxed);
  if (number >= first_to_fail && number < end_of_failing) return nullptr;
  void* memory = ferrule::testing::aligned_block(std::max<size_t>(bytes, 1), alignment);
  if (memory) living.fetch_add(1, std::memory_order_relaxed);
  return memory;
}

void counted_release(void* memory) noexcept {
  if (memory) living.fetch_sub(1, std::memory_order_relaxed);
  ferrule::testing::free_aligned_block(memory);
}

}  // namespace

void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return counted_allocation(bytes, alignof(std::max_align_t));
}
void* operator new(size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}
void* operator new(size_t bytes, std::align_val_t alignment, const std::nothrow_t& /*tag*/) noexcept {
  return counted_allocation(bytes, static_cast<size_t>(alignment));
}
void* operator new(size_t bytes, std::align_val_t alignment) {
  if (void* memory = operator new(bytes, alignment, std::nothrow)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { counted_release(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { counted_release(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { counted_release(memory); }
void operator delete(void* memory, size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  counted_release(memory);
}

namespace ferrule::testing {

Intrusions count_intrusions(FunctionRef<void()> action) {
  seen = {};
  action();
  return seen;
}

int64_t living_allocations() { return living; }

Shortage::Shortage(int64_t first, bool lasts) {
  numbered = 0;
  first_to_fail = first;
  end_of_failing = lasts ? INT64_MAX : first + 1;
}

Shortage::~Shortage() { end_of_failing = 0; }

bool Shortage::has_struck() { return numbered > first_to_fail; }

}  // namespace ferrule::testing
