#include "ferrule/ops/normalization.h"
#include "formats/armnn/lowering/window.h"
#include "formats/ssd_head.h"
#include "ops/pooling.h"

// Layers on images that multiply by no weights.
namespace ferrule::armnn {
namespace {

template <int Rank>
void lower_pooling(Lowering& layer) {
  enum {
    kKind,
    kPadding,
    kKernel = 1 + 2 * Rank,
    kStrides = 1 + 3 * Rank,
    kCeil = 1 + 4 * Rank,
    kSkipsPadding,
    kLayout
  };
  enum Kind { kMax, kAverage, kL2 };
  const FlatTable descriptor = layer.descriptor();
  const Layout layout(descriptor, kLayout);
  const Kind kind = choice(descriptor, kKind, {kMax, kAverage, kL2}, "kind of pooling");
  const Term x = layout.image(kind == kL2 ? layer.real_input() : layer.input(), Rank);
  Pool pool{kind == kMax ? PoolKind::Max : PoolKind::Average, spatial_numbers(descriptor, kKernel, Rank),
            window_at(descriptor, kPadding, kStrides, Rank), kind != kMax && !descriptor.flag(kSkipsPadding)};
  Window& window = pool.window;
  window.ceil = descriptor.flag(kCeil);
  for (int axis = 0; axis < Rank; ++axis) {
    // A stride of 0 means global pooling: one window.
    if (window.strides[axis] == 0)
      window.strides[axis] = x.dim(axis + 1).number() + window.pad_begin(axis) + window.pad_end(axis);
    require(kind != kMax || window.pad_begin(axis) < pool.kernel[axis],
            "a maximum over padding alone is not supported");
  }
  layer.set_output(layout.leave(kind == kL2 ? (x * x).then(pool).unary(UnaryKind::Sqrt) : layer.compute(pool, {x})));
}

/// The flags align_corners and half_pixel_centers follow the layout.
void resize(Lowering& layer, Interpolation interpolation, const Ints& sizes, int layout_field) {
  const FlatTable descriptor = layer.descriptor();
  const Layout layout(descriptor, layout_field);
  const Resize op =
      tensorflow_resize(interpolation, descriptor.flag(layout_field + 1), descriptor.flag(layout_field + 2));
  layer.set_output(layout.leave(layer.compute(op, {layout.image(layer.input()), layer.ints(sizes)})));
}

void lower_resize(Lowering& layer) {
  enum { kHeight, kWidth, kMethod, kLayout };
  const FlatTable descriptor = layer.descriptor();
  resize(layer, choice(descriptor, kMethod, {Interpolation::Nearest, Interpolation::Linear}, "method"),
         {descriptor.integer(kHeight), descriptor.integer(kWidth)}, kLayout);
}

void lower_resize_bilinear(Lowering& layer) {
  enum { kWidth, kHeight, kLayout };
  resize(layer, Interpolation::Linear, spatial_numbers(layer.descriptor(), kWidth, 2), kLayout);
}

template <Term (*Move)(Term, int64_t)>
void lower_depth_move(Lowering& layer) {
  enum { kBlockSize, kLayout };
  const int64_t block = layer.descriptor().integer(kBlockSize);
  require(block > 0, "the block size ", block, " is not positive");
  const Layout layout(layer.descriptor(), kLayout);
  layer.set_output(layout.leave(Move(layout.image(layer.input()), block)));
}

template <Term (*Move)(Term, const Ints&, Term)>
void lower_batch_move(Lowering& layer) {
  enum { kBlock, kWidths, kLayout };
  const FlatTable descriptor = layer.descriptor();
  const Layout layout(descriptor, kLayout);
  const Term widths = layer.ints(widths_at(descriptor, kWidths));
  layer.set_output(layout.leave(Move(layout.enter(layer.input()), sizes_at(descriptor, kBlock), widths)));
}

void lower_batch_normalization(Lowering& layer) {
  enum { kEpsilon, kLayout };
  enum { kMean = 2, kVariance, kBeta, kGamma };
  const Layout layout(layer.descriptor(), kLayout);
  const Term x = layout.enter(layer.real_input());
  const auto vector = [&](int field, std::string_view what) {
    return layer.constant(layer.record.table, field, what).cast(DataType::Float32).reshape(Ints{-1});
  };
  const Term deviation =
      (vector(kVariance, "variance") + layer.descriptor().get<float>(kEpsilon)).unary(UnaryKind::Sqrt);
  const Term scale = vector(kGamma, "gamma") / deviation;
  const Term shift = vector(kBeta, "beta") - vector(kMean, "mean") * scale;
  layer.set_output(layout.leave(x.cast(DataType::Float32) * scale + shift));
}

void lower_instance_normalization(Lowering& layer) {
  enum { kGamma, kBeta, kEpsilon, kLayout };
  const FlatTable descriptor = layer.descriptor();
  const Layout layout(descriptor, kLayout);
  const Term y = layout.image(layer.real_input()).then(Normalize{{1, 2}, descriptor.get<float>(kEpsilon)});
  layer.set_output(layout.leave(y * descriptor.get<float>(kGamma) + descriptor.get<float>(kBeta)));
}

/// Along the channels, of what becomes an image when axes are added at its front.
void lower_l2_normalization(Lowering& layer) {
  enum { kLayout, kEpsilon };
  const Layout layout(layer.descriptor(), kLayout, Layout::kNchw);
  const Term x = layer.real_input();
  const Term image = x.with_rank(4).cast(DataType::Float32);
  const Term sum = (image * image).reduce(ReduceKind::Sum, {layout.has_channels_last() ? -1 : 1});
  const Term norm = sum.binary(BinaryKind::Max, layer.descriptor().get<float>(kEpsilon, 1e-12F)).unary(UnaryKind::Sqrt);
  layer.set_output((image / norm).squeeze(iota(0, std::ssize(image->shape) - std::ssize(x->shape))));
}

void lower_local_normalization(Lowering& layer) {
  enum { kIsWithinChannel, kIsContrast, kSize, kAlpha, kBeta, kBias, kLayout };
  const FlatTable descriptor = layer.descriptor();
  require(!descriptor.flag(kIsContrast), "local contrast is not supported, here or in Arm NN");
  const Layout layout(descriptor, kLayout, Layout::kNchw);
  const int64_t radius = descriptor.get<uint32_t>(kSize) / 2;
  const Ints radii = descriptor.flag(kIsWithinChannel) ? Ints{radius, radius, 0} : Ints{0, 0, radius};
  layer.set_output(layout.leave(local_response(layout.image(layer.real_input()), radii, descriptor.get<float>(kBias),
                                               descriptor.get<float>(kAlpha), descriptor.get<float>(kBeta))));
}

void lower_detection_post_process(Lowering& layer) {
  enum { kMostBoxes, kLabels, kMostPerClass, kLeastScore, kOverlap, kClasses, kByClass, kX, kY, kWidth, kHeight };
  enum { kAnchors = 2 };
  const FlatTable descriptor = layer.descriptor();
  const auto real = [&](int field) { return descriptor.get<float>(field); };
  const SsdHead head{.classes = descriptor.integer(kClasses),
                     .labels_per_box = descriptor.integer(kLabels),
                     .most_boxes = descriptor.integer(kMostBoxes),
                     .most_per_class = descriptor.integer(kMostPerClass),
                     .score_threshold = real(kLeastScore),
                     .overlap_threshold = real(kOverlap),
                     .suppresses_by_class = descriptor.flag(kByClass),
                     .scales = {real(kY), real(kX), real(kHeight), real(kWidth)}};
  const Term anchors = layer.constant(layer.record.table, kAnchors, "anchors");
  const std::array<Term, 4> results = ssd_detections(layer.real_input(0), layer.input(1), anchors, head);
  for (size_t k = 0; k < results.size(); ++k) layer.set_output(results[k], k);
}

constexpr LayerRule kRules[] = {
    {"Pooling2d", lower_pooling<2>},
    {"Pooling3d", lower_pooling<3>},
    {"Resize", lower_resize},
    {"ResizeBilinear", lower_resize_bilinear},
    {"SpaceToDepth", lower_depth_move<space_to_depth>},
    {"DepthToSpace", lower_depth_move<depth_to_space>},
    {"SpaceToBatchNd", lower_batch_move<space_to_batch>},
    {"BatchToSpaceNd", lower_batch_move<batch_to_space>},
    {"BatchNormalization", lower_batch_normalization},
    {"InstanceNormalization", lower_instance_normalization},
    {"L2Normalization", lower_l2_normalization},
    {"Normalization", lower_local_normalization},
    {"DetectionPostProcess", lower_detection_post_process},
};

}  // namespace

LayerRules image_rules() { return kRules; }

}  // namespace ferrule::armnn
