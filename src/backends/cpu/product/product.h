#pragma once

#include "backends/cpu/product/panels.h"

namespace ferrule::cpu {

/// Multiplies rows by packed weights, with the dot kernel that suits their types. The packed weights are the caller's.
class Product {
 public:
  virtual ~Product() = default;

  /// `filters`, if they are known already, let weights of few bits stay that narrow in memory.
  static std::unique_ptr<const Product> make(const Kernels& kernels, const ProductKind& kind, const ProductShape& shape,
                                             const Filters* filters);
  static const DotKernel& kernel_for(const Kernels& kernels, const ProductKind& kind, int64_t run);

  virtual int64_t packed_bytes() const = 0;
  virtual void pack(const Filters& filters, std::byte* packed) const = 0;

  /// Whether the kernel cannot read the input as it is stored, so that it has to be staged.
  virtual bool must_stage() const { return false; }
  /// Copies input elements into the kernel's own form, in which each has `staged_size` bytes.
  virtual void stage(Source from, Target to, int64_t rows, int64_t columns) const;
  /// Writes staged elements that stand for the real 0.
  virtual void stage_padding(std::byte* to, int64_t count, int32_t zero_point) const;

  virtual int64_t scratch_bytes() const { return 0; }
  /// `dot` has its patches, rows, end of weights, addend, zero points, finish and output, all at the panel's first
  /// column.
  virtual void multiply(const std::byte* packed, const Panel& panel, Dot& dot, std::byte* scratch) const = 0;

  const DotKernel& kernel;
  const Panels panels;
  const int64_t staged_size;

 protected:
  Product(const Kernels& kernels, const DotKernel& kernel, const ProductShape& shape);

  /// Cuts the sum into pieces of at most `most` staged elements: `visit(patches, first element, count)`.
  void for_each_depth(const Patches& patches, int64_t most,
                      FunctionRef<void(const Patches&, int64_t, int64_t)> visit) const;

  const MoveKernels& move_;
};

std::unique_ptr<const Product> make_float_product(const Kernels& kernels, const ProductKind& kind,
                                                  const ProductShape& shape, const Filters* filters);
/// For a product that keeps float32 weights: copies a panel to the same place in `out`, each row times its scale.
void scale_float_panel(const Product& product, MapKernel multiply, const Panel& panel, const std::byte* packed,
                       const float* scales, std::byte* out);
std::unique_ptr<const Product> make_integer_product(const Kernels& kernels, const ProductKind& kind,
                                                    const ProductShape& shape);

}  // namespace ferrule::cpu
