#pragma once

#include "simd/moves.h"

namespace ferrule::gemm {
class Library;
}

// The vector kernels of everything but matrix products. As in simd/operands.h, there is only plain data here.
namespace ferrule::cpu {

using simd::Number;
using simd::OutputStage;
using simd::size_of;
using simd::Source;
using simd::Target;

// Sliding windows

/// Whole output lines of a depthwise convolution or a pool.
struct Slide {
  /// For each output line, `height` input lines. Null stands for padding.
  const std::byte* const* lines;
  int64_t line_count;
  int64_t height;
  int64_t width;
  int64_t stride;
  int64_t dilation;
  int64_t pad;
  int64_t in_pixels;
  int64_t in_pixel_stride;
  int64_t out_pixels;
  int64_t out_pixel_stride;
  int64_t channels;
  Number number;
  int32_t zero_point;
  OutputStage output_stage;
  Target out;
  /// For a depthwise convolution: where each input line's first pixel is.
  int64_t line_offset;
  /// For a float convolution: this many channels in turn see each other. It is a power of 2, below the lanes and at
  /// most 8.
  int64_t group = 1;
  /// How many input lines further on each output line's window starts. 0 if the window has gaps between its lines.
  int64_t line_step = 0;
};

/// A pool that folds the lines of each window first, and then the pixels of the result. So a window of k x k costs 2 k
/// steps, and the vectors run along the line whatever the number of channels is. It takes floats and bytes.
struct SeparablePool {
  /// Null for the maximum. Else as for `average_pool`.
  const float* line_divisors;
  const float* pixel_divisors;
  /// How many output pixels of how many lines are taken at once.
  int64_t pixels;
  int64_t lines;
  /// `lines + 2` rows, each with room for the floats that those pixels see and for two more vectors.
  Target scratch;
};

/// Where one vector of a planar convolution's windows starts, and where its results go, within a plane.
struct Spot {
  int64_t in;
  int64_t out;
};

/// A convolution of planes, whose vectors hold neighbouring pixels of one channel.
struct PlanarConvolution {
  const std::byte* in;
  /// From a window's start to each of its `depth` elements.
  const int64_t* offsets;
  int64_t depth;
  /// For each output: its bias, then its `depth` weights.
  const float* weights;
  int64_t outputs;
  std::byte* out;
  /// From `out` to each output's plane.
  const int64_t* planes;
  const Spot* spots;
  int64_t spot_count;
  /// How many lanes of each vector are written. All are read.
  int lanes;
  float lowest;
  float highest;
};

/// The vectors at the start of each vector of channels' weights; its taps follow. All are floats, or int32 for 16-bit
/// inputs but for the multiplier. The last vector of channels ends at the last channel, so it may overlap another.
///
/// With groups, there is a set of taps for each turn `t` below `group`. It takes the input channel `c` to the output
/// channel `c ^ t ^ (t >> 1)`: a Gray code, so that one exchange of lanes leads from each turn's sums to the next's.
///
/// Floats sum 8-bit products exactly, but a bias can need more bits. So it is split, and its high part added last.
enum DepthwiseWeights : int { kLowBias, kHighBias, kTapSum, kMultiplier, kFirstTap };

/// The same for `byte_depthwise`, whose bias has the zero point's share in it. Then each column of the window has a
/// vector with the weights of its last four lines as bytes, and for a window of 5 x 5, each has one for its first four.
enum ByteDepthwiseWeights : int { kByteBias, kByteMultiplier, kLastLines };

/// The same for `short_depthwise` and `dot_depthwise`, which take eight channels at a time. The flag is as
/// simd::is_small_sum, and the int32 biases then have kUnitFloatBits in them. For `short_depthwise` each tap is eight
/// int16. For `dot_depthwise` each column of the window is two vectors, whose lanes hold its three weights and a 0, and
/// the bias has the zero point's share in it.
enum EightChannelWeights : int {
  kSumsAreSmall,
  kBiases,
  kMultipliers = kBiases + 2,
  kFirstOfEightTaps = kMultipliers + 2
};

/// Float tiles of 4 x 4 interpolate at 0, at plus and minus these, and at infinity. Their largest rounding errors are a
/// fifth of those at 1 and 2, which integers take.
inline constexpr float kNearPoint = 2.0F / 3;
inline constexpr float kFarPoint = 1.5F;

/// A tile's outputs share rounding errors of about a millionth of its largest input. Below this, that is a small error
/// beside inputs of 1 too.
inline constexpr float kOrdinaryMagnitude = 1024;

/// The input pixels of one Winograd tile, whose transforms go to a place for each of them, `out.stride` apart.
struct WinogradInput {
  /// Null stands for padding.
  const std::byte* const* pixels;
  int64_t channels;
  /// Float, or 8-bit with 16-bit transforms.
  Number number;
  int32_t zero_point;
  Target out;
};

struct WinogradOutput {
  Source sums;
  int64_t columns;
  const void* bias;
  const float* multipliers;
  OutputStage output_stage;
  /// The part of the tile that is inside the image.
  int height;
  int width;
  /// The tile's first pixel, and the strides between pixels.
  Source addend;
  Target out;
  int64_t line_pixels;
};

struct WinogradKernels {
  /// Returns whether the tile may hold an outlier: a NaN, or a float past kOrdinaryMagnitude.
  bool (*transform_input)(const WinogradInput&);
  void (*transform_output)(const WinogradOutput&);
};

/// Each of `outputs` rows is a weighted sum of the same `inputs` rows, 6 to 8, and is then clamped.
struct RowMix {
  Source in;
  int64_t inputs;
  /// [outputs, inputs]
  const float* factors;
  int64_t outputs;
  int64_t columns;
  Target out;
  float lowest = -__builtin_inff();
  float highest = __builtin_inff();
};

/// For tensors of float16. The first takes kHalfChannels at a time, whose weights are a bias and then the taps.
struct HalfKernels {
  void (*depthwise)(const Slide& slide, const std::byte* weights);
  void (*max_pool)(const Slide& slide);
  WinogradKernels winograd[2];
};

inline constexpr int64_t kHalfChannels = 8;

// Elementwise work

/// How real values are stored.
struct Coding {
  Number number = Number::Float;
  float scale = 1;
  int32_t zero_point = 0;
};

struct MapConstants {
  float alpha = 0;
  float beta = 0;
  Coding in[2];
  Coding out;
  /// What only one kernel knows how to read, such as a table.
  const void* extra = nullptr;
};

struct MapInput {
  const std::byte* data;
  int64_t stride;
  /// Whether one element stands for a whole row.
  bool repeats;
};

/// The output may be an input.
struct Map {
  int64_t rows;
  int64_t columns;
  MapInput in[3];
  Target out;
  const MapConstants* constants;
};

using MapKernel = void (*)(const Map&);

/// For integers, the last two are among the ExtremeKernels instead.
struct ArithmeticKernels {
  MapKernel add, subtract, multiply, divide, minimum, maximum;
};

struct DoubleFunctions {
  MapKernel exp, log, sin, cos, tanh, sigmoid;
};

/// The minimum or the maximum of one type of integer: of two operands, of each row, and of each column.
struct ExtremeKernels {
  MapKernel map;
  void (*of_rows)(Source x, int64_t rows, int64_t columns, std::byte* out);
  void (*of_columns)(Source x, int64_t rows, int64_t columns, std::byte* out);
};

/// Its own arithmetic is that of floats.
struct MapKernels : ArithmeticKernels {
  // Floats
  MapKernel abs, negate, round, floor, ceil, sqrt, rsqrt, reciprocal, square, exp, log, erf, sign;
  MapKernel sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh, atanh;
  MapKernel clamp, leaky_relu, elu, sigmoid, softplus, hard_sigmoid, hard_swish, silu, gelu, gelu_tanh;
  MapKernel squared_difference, prelu, power, atan2;
  // Other types. Integers wrap round.
  ArithmeticKernels int32s, int64s, doubles;
  DoubleFunctions of_doubles;
  /// Null for a type that it lacks.
  const ExtremeKernels* (*extremes)(Number number, bool largest);
  // Between floats and any other number
  MapKernel dequantize, quantize;
  /// From and to float16.
  MapKernel widen_halves, narrow_halves;
  /// From float16 to float16, where the processor computes in that. Else null.
  MapKernel add_halves, multiply_halves, clamp_halves, hard_swish_halves;
  /// As TFLite's hybrid operators do, to int8. The output's scale is the inverse one.
  MapKernel quantize_away_from_zero;
  /// For 8-bit operands that are all signed or all unsigned. Alpha and beta bound the stored result.
  MapKernel add_bytes, multiply_bytes;
  /// `extra` is a table of 256 bytes.
  MapKernel look_up;
};

// Rows and columns of floats

enum class Fold : uint8_t { Sum, Min, Max };

/// softmax(scale * x) of each row, or its logarithm. The output may be the input.
struct SoftmaxRows {
  Source x;
  int64_t rows;
  int64_t length;
  float scale;
  bool log;
  Target out;
};

/// Turns rows of products into weights in place, as Attention does, but leaves them undivided and gives their sums.
/// A row with no score above minus infinity becomes zeros.
struct AttentionRows {
  Target products;
  int64_t rows;
  int64_t length;
  float scale;
  /// Floats and bools. Each may be null.
  Source bias;
  Source visible;
  float hidden_score;
  /// One more score in each row, which counts only in the sum.
  float sink;
  float* sums;
};

/// The rows or the columns of a matrix, each scaled to a variance of 1. The output may be the input.
struct Normalization {
  Source x;
  int64_t rows;
  int64_t columns;
  /// With an element for each column, or null.
  const float* scale;
  const float* bias;
  float epsilon;
  bool center;
  Target out;
};

/// The most that `normalize_columns` takes.
inline constexpr int64_t kNormalizedColumns = 256;

struct RowKernels {
  void (*softmax)(const SoftmaxRows&);
  /// The same down each column.
  void (*softmax_columns)(Source x, float scale, bool log, int64_t rows, int64_t columns, Target out);
  void (*attention_weights)(const AttentionRows&);
  void (*normalize_rows)(const Normalization&);
  void (*normalize_columns)(const Normalization&);
  /// Each result is divided by `divisor`.
  void (*fold_rows)(Fold fold, Source x, int64_t rows, int64_t columns, float divisor, float* out);
  /// A sum may also be of 8-bit numbers' real values.
  void (*fold_columns)(Fold fold, Source x, const Coding& coding, int64_t rows, int64_t columns, float divisor,
                       float* out);
  /// As Rotary does, for the first `2 * pairs` elements.
  void (*rotate)(const float* x, const float* cos, const float* sin, int64_t pairs, bool interleaved, float* out);
  /// The least and the greatest element, with NaN taken as 0.
  void (*find_range)(const float* x, int64_t length, float* range);
};

// Along one axis

/// The running sums down the columns of a matrix, of at most kRunningColumns. Long sums of floats are taken in float64.
struct RunningSums {
  /// Float, Float64, Int32 or Int64.
  Number number;
  Source x;
  int64_t rows;
  int64_t columns;
  bool exclusive;
  Target out;
};

inline constexpr int64_t kRunningColumns = 1024;

/// Elements of up to 32 bits are ranked by keys: integers that are larger for those that come first.
struct Ranking {
  Number number;
  bool largest;
  /// If not, NaN counts as the largest number.
  bool nan_wins;
};

/// For each of `lines`, the position of the element that comes first.
struct Winners {
  Ranking ranking;
  const std::byte* x;
  int64_t lines;
  int64_t line_stride;
  /// At most INT32_MAX. Either the lines or their elements are neighbours.
  int64_t length;
  int64_t stride;
  bool last_of_ties;
  int64_t* out;
};

/// Each of `count` output rows is the weighted sum of `width` input rows of `length` floats.
struct Resample {
  const float* in;
  const int32_t* positions;
  const float* weights;
  int64_t width;
  int64_t count;
  int64_t length;
  float* out;
};

/// Each result is a weighted sum of a few elements of its row. A weight of 0 takes no part.
struct GatheredSums {
  Source x;
  int64_t rows;
  /// Both are [taps, `tap_stride`], of which `columns` rounded up to kWidestLanes are read. All rows share them.
  const int32_t* positions;
  const float* weights;
  int64_t taps;
  int64_t tap_stride;
  int64_t columns;
  Target out;
};

inline constexpr int64_t kWidestLanes = 16;

/// The two pixels along one axis of an image, for each of some linear samples.
struct LinearTaps {
  /// The first pixel is at `coordinate * scale + shift`.
  const float* coordinates;
  int64_t coordinate_stride;
  int64_t count;
  double scale;
  double shift;
  int32_t pixels;
  /// If not, a pixel outside the image has no weight.
  bool extends_border;
  /// Both are [2, `tap_stride`].
  int32_t* positions;
  float* weights;
  int64_t tap_stride;
};

/// Boxes as five rows: the low ends and the high ends of two axes, and the areas.
struct BoxRows {
  const float* data;
  int64_t stride;
  int64_t count;
};

struct AxisKernels {
  void (*running_sums)(const RunningSums&);
  void (*find_winners)(const Winners&);
  /// It writes at least a vector.
  void (*make_keys)(Ranking ranking, const std::byte* x, int64_t length, int32_t* keys);
  /// The largest of the keys whose position is `g` modulo `groups`, which is a multiple of the lanes.
  void (*largest_in_groups)(const int32_t* keys, int64_t length, int64_t groups, int32_t* out);
  /// Lists the positions of the keys that are at least `lowest`, and returns their count. It may write one more.
  int64_t (*list_from)(const int32_t* keys, int64_t length, int32_t lowest, int32_t* positions);
  void (*resample)(const Resample&);
  void (*gathered_sums)(const GatheredSums&);
  void (*linear_taps)(const LinearTaps&);
  /// Whether the intersection over union of the box after the last of `boxes` with any of them exceeds `limit`.
  bool (*overlaps_any)(const BoxRows& boxes, float limit);
};

// Measuring the machine

inline constexpr int kProbeBytes = 256;

struct ProbeKernels {
  /// Returns how many float operations it has done.
  double (*multiply_add)(int64_t turns);
  /// A multiple of kProbeBytes.
  void (*read)(const std::byte* from, int64_t bytes);
};

struct CellKernels;

/// Everything that one instruction set has.
struct Kernels {
  /// The floats in a vector.
  int lanes;
  /// The same for shorter vectors, which suit few channels better. May be null.
  const Kernels* narrower;

  const gemm::Library* gemm;
  void (*depthwise)(const Slide& slide, const std::byte* weights);
  /// For square windows of 3 or 5 with a stride of 1 or 2, and at least a vector of channels. Null without an
  /// instruction that sums bytes. Its inputs are multiplied as `byte_depthwise_input`.
  void (*byte_depthwise)(const Slide& slide, const std::byte* weights);
  Number byte_depthwise_input;
  /// NEON's, and else null: from bytes to bytes, for at least eight channels. The first takes any window, and
  /// also int16. The second takes those of 3 x 3 with equal strides of 1 or 2.
  void (*short_depthwise)(const Slide& slide, const std::byte* weights);
  void (*dot_depthwise)(const Slide& slide, const std::byte* weights);
  void (*max_pool)(const Slide& slide);
  /// Each result is its window's sum, less the zero points, over a divisor for its line and one for its pixel.
  void (*average_pool)(const Slide& slide, const float* line_divisors, const float* pixel_divisors);
  void (*separable_pool)(const Slide& slide, const SeparablePool& pool);
  void (*planar_convolution)(const PlanarConvolution&);
  /// With tiles of 2 x 2 and of 4 x 4.
  /// For 3 x 3 windows in tiles of 2 and 4, and for 5 x 5 windows of floats in tiles of 2.
  WinogradKernels winograd[2];
  WinogradKernels winograd_5x5;
  /// Returns the largest magnitude among the inputs, or NaN.
  float (*mix_rows)(const RowMix& mix);
  /// Null unless the processor computes in float16.
  const HalfKernels* half;
  MapKernels map;
  RowKernels row;
  AxisKernels axis;
  simd::MoveKernels move;
  ProbeKernels probe;
  /// See recurrent.h.
  const CellKernels* cell;
};

}  // namespace ferrule::cpu
