#pragma once

#include <memory>

#include "gemm/panels.h"

// General matrix multiplication (GEMM): C[M, N] = A[M, K] B[K, N], where B is weights and A is activations.
//
//                          B, packed once
//                      +------+------+------+
//                   K  |panel |panel |panel |      The caller loops over the panels, so it can share them among
//                      |  NR  |      |      |      threads and use each part of C while that is in the cache.
//          K           +------+------+------+
//     +---------+      +------+------+------+      A microkernel passes all the rows of A over one panel, a tile of
//   M | MR rows |  ->  | tile |      |      |      MR x NR at a time. The panel stays in the cache meanwhile, and the
//     |         |      |      |      |      |      next one is prefetched. If K is so long that it would not stay,
//     +---------+      +------+------+------+      K is cut into pieces.
//          A                     C
namespace ferrule::gemm {

enum class Arithmetic : uint8_t {
  Float,
  /// int32 results.
  Integer,
  /// Integer sums, which an output stage scales to 8 or 16 bits.
  Requantized,
};

/// The operands as they are stored, by which a format is chosen.
struct Types {
  Arithmetic arithmetic = Arithmetic::Float;
  Number a = Number::Float;
  int32_t a_zero_point = 0;
  /// For integers: 4 or 8 if that many bits hold every weight less its zero point, and otherwise 16.
  int b_bits = 16;
  /// Whether floats may be rounded to float16 or bfloat16.
  bool allows_16_bit = false;
  /// Whether C is float16. For that, or for an A of float16, the library must multiply those.
  bool gives_float16 = false;
};

/// A product with packed weights, whose memory is the caller's.
class Gemm {
 public:
  virtual ~Gemm() = default;

  /// `weights`, if they are known already, let narrow ones stay narrow. It can then pack only those, and only once.
  static std::unique_ptr<const Gemm> make(const Library& library, const Types& types, const Shape& shape,
                                          const Weights* weights);
  static const Dispatch& dispatch_for(const Library& library, const Types& types, int64_t run);

  virtual int64_t packed_bytes() const = 0;
  virtual void pack(const Weights& weights, std::byte* packed) const = 0;

  /// Whether the microkernels cannot read A as it is stored, so that it has to be packed too.
  virtual bool packs_a() const { return false; }
  /// Copies elements of A into the format's type, in which each has `a_size` bytes.
  virtual void pack_a(Source from, Target to, int64_t rows, int64_t columns) const;
  /// Writes packed elements that stand for the real 0.
  virtual void pad_a(std::byte* to, int64_t count, int32_t zero_point) const;

  /// Why these weights take a slower way than their types would suggest; null if they do not.
  virtual const char* slow_path(const std::byte* /*packed*/) const { return nullptr; }

  virtual int64_t scratch_bytes() const { return 0; }
  /// `operands` has its A, M, end of weights, addend, zero points, output stage and C, all at the panel's first column.
  virtual void multiply(const std::byte* packed, const Panel& panel, Operands& operands, std::byte* scratch) const = 0;

  /// If one call of a microkernel is all that `multiply` would do: fills in the rest of `operands`, and gives that
  /// microkernel. It can then be called again and again, with other addresses of A, the addend and C. Else null.
  virtual const Microkernel* bind(const std::byte* packed, const Panel& panel, Operands& operands) const = 0;

  const Dispatch& dispatch;
  const Panels panels;
  const int64_t a_size;

 protected:
  Gemm(const Dispatch& dispatch, const Shape& shape);

  /// Cuts K into pieces of at most `most` elements: `visit(that part of A, first element, count)`.
  void for_each_k_block(const ImplicitIm2col& a, int64_t most,
                        FunctionRef<void(const ImplicitIm2col&, int64_t, int64_t)> visit) const;
};

std::unique_ptr<const Gemm> make_float_gemm(const Library& library, const Types& types, const Shape& shape,
                                            const Weights* weights);
std::unique_ptr<const Gemm> make_integer_gemm(const Library& library, const Types& types, const Shape& shape,
                                              const Weights* weights);

/// Where a panel's bias and its weights lie in the packed memory of a Gemm that keeps float32 weights.
struct FloatPanelOffsets {
  FloatPanelOffsets(const Panels& panels, const Panel& panel)
      : bias(panel.first_slot * 4), weights((panels.slots() + panel.first_slot * panels.padded_k()) * 4) {}
  int64_t bias;
  int64_t weights;
};

/// A few rows of floats by a matrix that is not packed, and is dense along one of its axes.
class Gemv {
 public:
  explicit Gemv(const Library& library);

  static bool takes(const FloatMatrix& b) { return b.row_stride == 4 || b.column_stride == 4; }
  /// With more, packing the matrix repays itself.
  int64_t most_rows() const { return 2 * by_rows_.fastest().mr; }
  /// Writes those columns of the product, from `c` on.
  void multiply(Source a, int64_t rows, const FloatMatrix& b, Range columns, Target c) const;

 private:
  const Dispatch& by_columns_;
  const Dispatch& by_rows_;
};

}  // namespace ferrule::gemm
