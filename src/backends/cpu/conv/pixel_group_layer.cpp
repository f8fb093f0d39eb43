#include <cmath>
#include <cstring>

#include "backends/cpu/conv/layers.h"
#include "backends/cpu/numbers.h"

// A convolution with a few output channels leaves most lanes of a vector idle. Several neighbouring output pixels are
// then taken as one pixel with that many times the channels. Its window spans all of theirs, and each channel has zero
// weights outside its own. Windows overlap, so the joint one is much shorter than their sum.
namespace ferrule::cpu {
namespace {

/// Pixels are joined along x, or along y where lines have one pixel.
int64_t& taps_along(FilterShape& shape) { return shape.is_one_column ? shape.height : shape.width; }

class PixelGroupLayer final : public Layer {
 public:
  PixelGroupLayer(const LayerRecipe& recipe, int64_t stride, int64_t pixels)
      : rows_(recipe.kernels.row),
        shape_(recipe.shape),
        stride_(stride),
        pixels_(pixels),
        is_real_(recipe.kind.is_real()),
        out_size_(size_of(recipe.kind.output)),
        plain_(make_dense_layer(recipe)) {
    ProductKind kind = recipe.kind;
    kind.weights = DataType::Int16;
    joint_shape_.outputs *= pixels;
    taps_along(joint_shape_) += (pixels - 1) * stride;
    joint_ = make_dense_layer({recipe.kernels, kind, joint_shape_, nullptr, recipe.output_stage});
    plain_offset_ = round_up(joint_->packed_bytes(), kAlignment);
  }

  int64_t packed_bytes() const override { return plain_offset_ + plain_->packed_bytes(); }

  void pack(const Filters& filters, std::byte* packed) const override {
    const Tensor weights =
        is_real_ ? spread<float>(DataType::Float32, filters) : spread<int16_t>(DataType::Int16, filters);
    joint_->pack(Filters(filters, weights), packed);
    plain_->pack(filters, packed + plain_offset_);
  }

  int64_t parts() const override { return 1; }
  int64_t line_unit() const override { return shape_.is_one_column ? pixels_ : 1; }

  int64_t band_lines(const Geometry& geometry) const override {
    Geometry joint = joined(geometry);
    joint.x.output = std::max<int64_t>(joint.x.output, 1);
    return joint_->band_lines(joint) * line_unit();
  }

  double cycles_per_pixel(const Geometry& geometry) const override {
    return joint_->cycles_per_pixel(geometry) / static_cast<double>(pixels_);
  }

  int64_t scratch_bytes(const Geometry& geometry, int64_t lines) const override {
    const Geometry joint = joined(geometry);
    const int64_t joint_bytes = joint.x.output > 0 ? joint_->scratch_bytes(joint, ceil_div(lines, line_unit())) : 0;
    return std::max(joint_bytes, plain_->scratch_bytes(geometry, lines));
  }

  void run(const Piece& piece) const override {
    const Geometry& geometry = piece.geometry;
    const auto run_part = [&](const Layer& layer, int64_t offset, const Geometry& part, Range lines, const Image& out) {
      if (lines.size() <= 0 || part.x.output == 0) return;
      layer.run({.call = piece.call,
                 .geometry = part,
                 .packed = {piece.packed.data + offset, piece.packed.end},
                 .image = piece.image,
                 .lines = lines,
                 .parts = {0, layer.parts()},
                 .in = piece.in,
                 .out = out,
                 .scratch = piece.scratch});
    };
    const Image& out = piece.out;
    const bool is_dense = out.pixel_stride == shape_.outputs * out_size_;
    if (!is_dense) {
      run_part(*plain_, plain_offset_, geometry, piece.lines, out);
    } else if (shape_.is_one_column) {
      const Range joint{piece.lines.begin / pixels_, piece.lines.end / pixels_};
      run_part(*joint_, 0, joined(geometry), joint, {out.data, out.pixel_stride * pixels_, out.line_stride * pixels_});
      run_part(*plain_, plain_offset_, geometry, {joint.end * pixels_, piece.lines.end}, out);
    } else {
      run_part(*joint_, 0, joined(geometry), piece.lines,
               {out.data, out.pixel_stride * pixels_, out.line_stride, out.ring});
      const int64_t done = geometry.x.output / pixels_ * pixels_;
      Geometry rest = geometry;
      rest.x.output -= done;
      rest.x.pad_begin -= done * stride_;
      run_part(*plain_, plain_offset_, rest, piece.lines,
               {out.data + done * out.pixel_stride, out.pixel_stride, out.line_stride, out.ring});
    }
    // A weight of zero makes NaN of a NaN or an infinity, in outputs whose own windows do not hold it.
    if (is_real_ && is_dense && has_nan(piece)) run_part(*plain_, plain_offset_, geometry, piece.lines, out);
    piece.apply_epilogue(piece.lines, {0, shape_.outputs}, out_size_);
  }

 private:
  bool has_nan(const Piece& piece) const {
    const int64_t line = piece.geometry.x.output * shape_.outputs;
    const int64_t together = piece.out.line_stride == line * 4 ? piece.lines.size() : 1;
    for (int64_t y = piece.lines.begin; y < piece.lines.end; y += together) {
      float sum = 0;
      rows_.fold_rows(Fold::Sum, {piece.out.line(y)}, 1, together * line, 1, &sum);
      if (std::isnan(sum)) return true;
    }
    return false;
  }

  Geometry joined(Geometry geometry) const {
    WindowAxis& axis = shape_.is_one_column ? geometry.y : geometry.x;
    axis.output /= pixels_;
    axis.kernel += (pixels_ - 1) * stride_;
    axis.stride *= pixels_;
    geometry.out_channels *= pixels_;
    return geometry;
  }

  template <class T>
  Tensor spread(DataType type, const Filters& filters) const {
    std::vector<T> own(shape_.outputs * filters.k);
    filters.read({0, shape_.outputs}, own.data());
    const int64_t lines = shape_.is_one_column ? 1 : shape_.height;
    const int64_t run = filters.k / lines;
    const int64_t joint_run = run + (pixels_ - 1) * stride_ * shape_.inputs;
    const Tensor weights(type, {joint_shape_.outputs, lines, joint_run});
    std::memset(weights.data(), 0, weights.byte_size());
    T* out = weights.data<T>();
    for (int64_t pixel = 0; pixel < pixels_; ++pixel) {
      for (int64_t k = 0; k < shape_.outputs * lines; ++k, out += joint_run) {
        std::copy_n(&own[k * run], run, out + pixel * stride_ * shape_.inputs);
      }
    }
    return weights;
  }

  const RowKernels& rows_;
  FilterShape shape_;
  FilterShape joint_shape_ = shape_;
  int64_t stride_;
  int64_t pixels_;
  bool is_real_;
  int64_t out_size_;
  /// For the pixels that are left over.
  std::unique_ptr<const Layer> plain_;
  std::unique_ptr<const Layer> joint_;
  int64_t plain_offset_;
};

}  // namespace

int64_t best_pixel_group(const LayerRecipe& recipe, int64_t stride, int64_t length) {
  FilterShape shape = recipe.shape;
  const int64_t lanes = recipe.kernels.lanes;
  const bool is_dilated = (shape.is_one_column ? shape.y_dilation : shape.x_dilation) > 1;
  if (!recipe.filters || shape.groups > 1 || shape.outputs >= lanes || is_dilated || taps_along(shape) == 1 ||
      recipe.kind.zero_points_vary || bit_width(recipe.kind.weights.data_type()) < 8) {
    return 1;
  }
  const auto cost = [&](int64_t pixels) {
    // One vector of columns needs a load for each multiplication, and rows have a cost of their own.
    const auto vectors = static_cast<double>(ceil_div(pixels * shape.outputs, lanes));
    const int64_t lines = shape.is_one_column ? 1 : shape.height;
    const int64_t depth = (taps_along(shape) + (pixels - 1) * stride) * lines * shape.inputs;
    return std::max(vectors, 1.3) * static_cast<double>(depth + 16);
  };
  int64_t best = 1;
  double least = 0.8 * cost(1) * static_cast<double>(length);
  for (int64_t pixels = 2; pixels * shape.outputs <= 2 * lanes; ++pixels) {
    // A line of fewer rows than a tile has takes as long as a whole one.
    const int64_t rows = std::max<int64_t>(length / pixels, 6);
    const double total = cost(pixels) * static_cast<double>(rows) + cost(1) * static_cast<double>(length % pixels);
    if (total >= least) continue;
    least = total;
    best = pixels;
  }
  return best;
}

std::unique_ptr<const Layer> make_pixel_group_layer(const LayerRecipe& recipe, int64_t stride, int64_t pixels) {
  return std::make_unique<PixelGroupLayer>(recipe, stride, pixels);
}

}  // namespace ferrule::cpu
