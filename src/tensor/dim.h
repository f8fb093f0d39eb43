#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ferrule/shape.h"

namespace ferrule {

/// A size that is a number, or that depends on a run: `factor * symbol + offset`.
///
/// Arithmetic that this form cannot express gives a symbol named by a hash of the calculation, so the same calculation
/// gives the same symbol wherever it occurs. Equal Dims are therefore equal in every run; unequal ones may still be.
class Dim {
 public:
  Dim(int64_t number = 0) : offset_(number) {}
  /// A size that equals no other.
  static Dim fresh();
  /// The result of a calculation, told apart from others by `tag`, that is known only by its operands.
  static Dim opaque(uint64_t tag, Dim a, Dim b);

  bool known() const { return factor_ == 0; }
  /// Throws NeedsInputs for a symbol.
  int64_t number() const;

  bool operator==(const Dim&) const = default;
  friend Dim operator+(Dim a, Dim b);
  friend Dim operator*(Dim a, Dim b);
  /// Rounds down.
  friend Dim operator/(Dim a, Dim b);
  friend Dim operator-(Dim a, Dim b) { return a + b * -1; }
  friend void append(std::string& out, Dim dim);

 private:
  Dim(uint64_t symbol, int64_t factor, int64_t offset)
      : symbol_(factor ? symbol : 0), factor_(factor), offset_(offset) {}
  uint64_t hash() const;

  uint64_t symbol_ = 0;  // Odd, so that a product of symbols, which names their product, is never zero.
  int64_t factor_ = 0;
  int64_t offset_ = 0;
};

using Dims = PerAxis<Dim>;

/// The model cannot be lowered until a run gives its inputs: a rank, a size or a small value is needed as a constant.
/// The runtime catches this at load, and imports the model again with the inputs of the run.
class NeedsInputs : public Error {
 public:
  using Error::Error;
};

/// Whether the sizes differ in every run.
inline bool conflict(Dim a, Dim b) { return a.known() && b.known() && a != b; }
bool all_known(const Dims& dims);
/// Throws NeedsInputs if a size is a symbol.
Shape to_shape(const Dims& dims);
/// To and from the public form of a shape, in which a negative size is one that is not known.
Shape sizes_or_free(const Dims& dims);
Dims numbers_or_symbols(const Shape& shape);
/// The product of the sizes of axes [begin, end).
Dim product(const Dims& dims, size_t begin, size_t end);
inline Dim product(const Dims& dims) { return product(dims, 0, dims.size()); }
/// NumPy's rule. Fails if the shapes conflict.
Dims broadcast(const Dims& a, const Dims& b);
/// Whether `from` may broadcast to exactly `to`.
bool broadcasts_to(const Dims& from, const Dims& to);

}  // namespace ferrule
