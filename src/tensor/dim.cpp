#include "tensor/dim.h"

#include <algorithm>
#include <atomic>

#include "base/arithmetic.h"
#include "base/fail.h"

namespace ferrule {
namespace {

/// The finaliser of SplitMix64.
uint64_t mix(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

}  // namespace

Dim Dim::fresh() {
  static std::atomic<uint64_t> count{0};
  return {mix(++count) | 1, 1, 0};
}

uint64_t Dim::hash() const {
  return mix(mix(symbol_ + static_cast<uint64_t>(factor_)) + static_cast<uint64_t>(offset_) + 0x9E3779B97F4A7C15);
}

Dim Dim::opaque(uint64_t tag, Dim a, Dim b) { return {mix(mix(a.hash() + tag) + b.hash()) | 1, 1, 0}; }

int64_t Dim::number() const {
  if (!known()) throw NeedsInputs("a size that must be fixed depends on the input");
  return offset_;
}

Dim operator+(Dim a, Dim b) {
  const int64_t offset = checked_add(a.offset_, b.offset_);
  if (a.known() || b.known() || a.symbol_ == b.symbol_) {
    return {a.symbol_ | b.symbol_, checked_add(a.factor_, b.factor_), offset};
  }
  return {mix(Dim(a.symbol_, a.factor_, 0).hash() + Dim(b.symbol_, b.factor_, 0).hash()) | 1, 1, offset};
}

Dim operator*(Dim a, Dim b) {
  if (a.known()) std::swap(a, b);
  if (b.known()) return {a.symbol_, checked_mul(a.factor_, b.offset_), checked_mul(a.offset_, b.offset_)};
  const auto without_offset = [](Dim dim) { return dim.offset_ == 0 ? dim : Dim(dim.hash() | 1, 1, 0); };
  a = without_offset(a);
  b = without_offset(b);
  return {a.symbol_ * b.symbol_, checked_mul(a.factor_, b.factor_), 0};
}

Dim operator/(Dim a, Dim b) {
  require(b != 0, "a size is divided by zero");
  if (b == -1) return a * -1;
  if (b.known() && a.factor_ % b.offset_ == 0) {
    return {a.symbol_, a.factor_ / b.offset_, floor_div(a.offset_, b.offset_)};
  }
  const bool cancels = !b.known() && a.symbol_ == b.symbol_ && a.offset_ == 0 && b.offset_ == 0 && b.factor_ > 0;
  return cancels ? Dim(floor_div(a.factor_, b.factor_)) : Dim::opaque('/', a, b);
}

void append(std::string& out, Dim dim) { out += dim.known() ? std::to_string(dim.offset_) : "?"; }

bool all_known(const Dims& dims) {
  return std::all_of(dims.begin(), dims.end(), [](Dim dim) { return dim.known(); });
}

Shape to_shape(const Dims& dims) {
  Shape shape;
  for (const Dim& dim : dims) shape.push_back(dim.number());
  return shape;
}

Shape sizes_or_free(const Dims& dims) {
  Shape shape;
  for (const Dim& size : dims) shape.push_back(size.known() ? size.number() : -1);
  return shape;
}

Dims numbers_or_symbols(const Shape& shape) {
  Dims dims;
  for (const int64_t size : shape) dims.push_back(size < 0 ? Dim::fresh() : size);
  return dims;
}

Dim product(const Dims& dims, size_t begin, size_t end) {
  Dim count = 1;
  for (size_t axis = begin; axis < end; ++axis) count = count * dims[axis];
  return count;
}

Dims broadcast(const Dims& a, const Dims& b) {
  const Dims& shorter = a.size() < b.size() ? a : b;
  Dims result = a.size() < b.size() ? b : a;
  const size_t added = result.size() - shorter.size();
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    Dim& size = result[added + axis];
    const Dim other = shorter[axis];
    if (other == 1 || other == size) continue;
    require(size == 1 || !conflict(size, other), "shapes ", a, " and ", b, " do not broadcast");
    if (size == 1 || other.known()) {
      size = other;
    } else if (!size.known()) {
      size = Dim::opaque('b', size, other);
    }
  }
  return result;
}

bool broadcasts_to(const Dims& from, const Dims& to) {
  const auto fits = [](Dim size, Dim target) { return size == 1 || !conflict(size, target); };
  return from.size() <= to.size() && std::equal(from.begin(), from.end(), to.end() - from.size(), fits);
}

}  // namespace ferrule
