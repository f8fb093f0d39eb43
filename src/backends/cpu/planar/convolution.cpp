#include "ops/convolution.h"
#include "backends/cpu/conv/node_shapes.h"
#include "backends/cpu/conv/support.h"
#include "backends/cpu/exact_floats.h"
#include "backends/cpu/numbers.h"
#include "backends/cpu/planar/band.h"
#include "backends/cpu/planar/planar.h"
#include "backends/cpu/sequence.h"
#include "backends/cpu/walk.h"

namespace ferrule::cpu {
namespace {

/// The sizes of one plan.
struct Extents {
  Extents(const Node& node, const PlanarFilters& filters, const Shape& input, const Shape& output) {
    const size_t rank = input.size() - 2;
    for (size_t a = 0; a < rank; ++a) {
      const size_t axis = 3 - rank + a;
      const PlanarAxis& own = filters.axes[axis];
      in[axis] = input[a + 1];
      out[axis] = output[a + 1];
      if (const auto* transposed = node.as<ConvTranspose>()) {
        const int64_t pad = transposed->along(a, in[axis], own.kernel, out[axis]).pad_begin;
        in_origins[axis] = floor_div(pad, own.out_stride);
        out_origins[axis] = in_origins[axis] * own.out_stride - pad;
      } else {
        in_origins[axis] = -window_of(node)->along(a, in[axis], own.kernel).pad_begin;
      }
      steps[axis] = ceil_div(out[axis] - out_origins[axis], own.out_stride);
      is_pointwise &=
          own.kernel * own.in_stride * own.out_stride == 1 && in_origins[axis] == 0 && in[axis] == out[axis];
    }
    if (is_pointwise) in = out = steps = {1, 1, in[0] * in[1] * in[2]};
  }

  ByAxis<int64_t> in{1, 1, 1};
  ByAxis<int64_t> out{1, 1, 1};
  ByAxis<int64_t> steps{1, 1, 1};
  /// Where step 0 is.
  ByAxis<int64_t> in_origins{};
  ByAxis<int64_t> out_origins{};
  /// If so, a plane is taken as one line.
  bool is_pointwise = true;
};

/// An item of work is a band of some groups. A transposed convolution makes each phase of it as a plane in scratch
/// memory, and then interleaves those.
class PlanarStep {
 public:
  PlanarStep(const Kernels& kernels, const PlanarFilters& filters, const Extents& sizes, int64_t images,
             const Unary& clamp, int threads)
      : kernels_(kernels),
        filters_(filters),
        sizes_(sizes),
        clamp_(clamp),
        band_(kernels, filters.axes, filters.inputs, sizes.in, sizes.in_origins),
        phases_(filters.axes[0].out_stride * filters.axes[1].out_stride * filters.axes[2].out_stride),
        // One tile of outputs reads each input once, so a copy would gain nothing.
        reads_in_place_(sizes.is_pointwise && filters.outputs <= 6 && sizes.steps[2] >= kernels.lanes) {
    const auto steps = static_cast<double>(images * sizes.steps[0] * sizes.steps[1] * sizes.steps[2]);
    const double cycles = steps * static_cast<double>(filters.groups * filters.group_size) / kernels.lanes;
    threads_ = useful_threads(threads, cycles);
    cut_into_items(images, cycles);
    list_offsets();
  }

  size_t scratch_bytes() const { return checked_mul(thread_bytes_, threads_); }

  void operator()(const Call& call) const {
    for_each_range(threads_, element_count(grid_), [&](Range items, int thread) {
      Walk walk(grid_, items.begin);
      for (int64_t k = items.begin; k < items.end; ++k, walk.next())
        run(call, walk.index(), call.scratch + thread * thread_bytes_);
    });
  }

 private:
  enum GridAxis : size_t { kImage, kGroups, kSlice, kLines, kColumns };

  void cut_into_items(int64_t images, double cycles) {
    const int64_t lanes = kernels_.lanes;
    // A band should stay in the first-level cache, but must have enough vectors to fill several tiles.
    const int64_t vectors = std::clamp<int64_t>((16 << 10) / ((band_.planes() + phases_ - 1) * lanes * 4), 48, 512);
    const int64_t most_columns = (sizes_.steps[1] == 1 ? vectors : std::max<int64_t>(vectors / 8, 32)) * lanes;
    const int64_t across = ceil_div(sizes_.steps[2], most_columns);
    const int64_t columns = ceil_div(sizes_.steps[2], across);
    const int64_t most_lines = std::max(vectors / ceil_div(columns, lanes), 2 * filters_.axes[1].kernel);
    int64_t down = ceil_div(sizes_.steps[1], most_lines);
    const int64_t others = images * filters_.groups * sizes_.steps[0] * across;
    if (threads_ > 1) down = std::min(std::max(down, ceil_div(2 * threads_, others)), sizes_.steps[1]);
    const int64_t lines = ceil_div(sizes_.steps[1], down);
    // Groups go together until an item's work is worth its spots and its padding.
    const auto group_sets =
        static_cast<int64_t>(cycles / static_cast<double>(images * sizes_.steps[0] * down * across) / 8000);
    grid_ = {images, std::clamp<int64_t>(group_sets, 1, filters_.groups), sizes_.steps[0], down, across};

    band_.reserve(lines, columns);
    phase_line_bytes_ = round_up(columns, lanes) * 4;
    phase_bytes_ = lines * phase_line_bytes_;
    Regions regions;
    regions.add(lines * ceil_div(columns, lanes) * int64_t{sizeof(Spot)});
    band_offset_ = regions.add(reads_in_place_ ? 0 : band_.bytes());
    phases_offset_ = regions.add(phases_ == 1 ? 0 : checked_mul(phases_ * filters_.outputs, phase_bytes_));
    line_offset_ = regions.add(phases_ == 1 ? 0 : filters_.axes[2].out_stride * phase_line_bytes_);
    thread_bytes_ = regions.size();
  }

  void list_offsets() {
    for (const PlanarPass& pass : filters_.passes) {
      Ints& offsets = offsets_.emplace_back();
      for (int64_t c = 0; c < filters_.inputs; ++c) {
        for (const ByAxis<int64_t>& position : pass.positions)
          offsets.push_back(reads_in_place_ ? c * in_plane() * 4 : band_.offset(c, position));
      }
      Ints& planes = planes_.emplace_back();
      for (const int64_t phase : pass.phases) {
        for (int64_t o = 0; o < filters_.outputs; ++o)
          planes.push_back(phases_ == 1 ? o * out_plane() * 4 : (o * phases_ + phase) * phase_bytes_);
      }
    }
  }

  int64_t in_plane() const { return sizes_.in[0] * sizes_.in[1] * sizes_.in[2]; }
  int64_t out_plane() const { return sizes_.out[0] * sizes_.out[1] * sizes_.out[2]; }

  /// The last vector of a line may overlap another. Returns their count.
  int64_t list_spots(const ByAxis<Range>& steps, Spot* spots) const {
    const int64_t lanes = kernels_.lanes;
    const int64_t out_line = phases_ == 1 ? sizes_.out[2] * 4 : phase_line_bytes_;
    const int64_t last = std::max<int64_t>(steps[2].size() - lanes, 0);
    int64_t count = 0;
    for (int64_t y = 0; y < steps[1].size(); ++y) {
      for (int64_t x = 0; x < steps[2].size(); x += lanes) {
        spots[count++] = {y * band_.line_bytes() + std::min(x, last) * 4, y * out_line + std::min(x, last) * 4};
      }
    }
    return count;
  }

  void run(const Call& call, const Shape& item, std::byte* scratch) const {
    const auto part = [&](GridAxis axis, int64_t whole) { return Range{0, whole}.part(item[axis], grid_[axis]); };
    const ByAxis<Range> steps{part(kSlice, sizes_.steps[0]), part(kLines, sizes_.steps[1]),
                              part(kColumns, sizes_.steps[2])};
    auto* spots = reinterpret_cast<Spot*>(scratch);
    PlanarConvolution job{.in = scratch + band_offset_,
                          .out = scratch + phases_offset_,
                          .spots = spots,
                          .spot_count = list_spots(steps, spots),
                          .lanes = static_cast<int>(std::min<int64_t>(kernels_.lanes, steps[2].size())),
                          .lowest = clamp_.alpha,
                          .highest = clamp_.beta};
    if (!reads_in_place_) band_.pad(steps, scratch + band_offset_);
    const Range groups = part(kGroups, filters_.groups);
    for (int64_t group = groups.begin; group < groups.end; ++group) {
      const float* in = call.input<float>() + (item[kImage] * filters_.groups + group) * filters_.inputs * in_plane();
      float* out = call.output<float>() + (item[kImage] * filters_.groups + group) * filters_.outputs * out_plane();
      if (reads_in_place_) {
        job.in = bytes_of(in + steps[2].begin);
      } else {
        band_.copy(in, steps, scratch + band_offset_);
      }
      if (phases_ == 1)
        job.out = bytes_of(out + (steps[0].begin * sizes_.out[1] + steps[1].begin) * sizes_.out[2] + steps[2].begin);
      for (size_t p = 0; p < offsets_.size(); ++p) {
        job.offsets = offsets_[p].data();
        job.depth = std::ssize(offsets_[p]);
        job.weights = filters_.of_group(group) + filters_.passes[p].first_weight;
        job.planes = planes_[p].data();
        job.outputs = std::ssize(planes_[p]);
        kernels_.planar_convolution(job);
      }
      if (phases_ > 1) interleave(steps, scratch, out);
      call.may_stop_after(job.spot_count * job.lanes * filters_.group_size);
    }
  }

  void interleave(const ByAxis<Range>& steps, std::byte* scratch, float* out) const {
    const auto& [z, y, x] = filters_.axes;
    const auto first_output = [&](size_t axis, int64_t step) {
      return sizes_.out_origins[axis] + step * filters_.axes[axis].out_stride;
    };
    const Range made{first_output(2, steps[2].begin), first_output(2, steps[2].end)};
    const Range kept{std::max<int64_t>(made.begin, 0), std::min(made.end, sizes_.out[2])};
    for (int64_t k = 0; k < filters_.outputs * z.out_stride; ++k) {
      const int64_t slice = first_output(0, steps[0].begin) + k % z.out_stride;
      if (slice < 0 || slice >= sizes_.out[0]) continue;
      float* plane = out + k / z.out_stride * out_plane() + slice * sizes_.out[1] * sizes_.out[2];
      for (int64_t step = 0, line = first_output(1, steps[1].begin); step < steps[1].size(); ++step) {
        for (int64_t phase = 0; phase < y.out_stride; ++phase, ++line) {
          if (line < 0 || line >= sizes_.out[1]) continue;
          const std::byte* phases = scratch + phases_offset_ +
                                    (k * y.out_stride + phase) * x.out_stride * phase_bytes_ + step * phase_line_bytes_;
          float* target = plane + line * sizes_.out[2] + kept.begin;
          float* whole = kept.size() == made.size() ? target : floats_at(scratch + line_offset_);
          kernels_.move.transpose({phases, phase_bytes_}, {bytes_of(whole), x.out_stride * 4}, x.out_stride,
                                  steps[2].size());
          if (whole != target) std::copy_n(whole + (kept.begin - made.begin), kept.size(), target);
        }
      }
    }
  }

  const Kernels& kernels_;
  const PlanarFilters& filters_;
  Extents sizes_;
  Unary clamp_;
  Band band_;
  int64_t phases_;
  bool reads_in_place_;
  int threads_;
  /// How many items there are along each GridAxis.
  Shape grid_;
  /// For each pass, as PlanarConvolution has them.
  std::vector<Ints> offsets_;
  std::vector<Ints> planes_;
  int64_t phase_line_bytes_;
  int64_t phase_bytes_;
  // In a thread's scratch memory, which starts with the spots.
  int64_t band_offset_;
  int64_t phases_offset_;
  int64_t line_offset_;
  int64_t thread_bytes_;
};

Step plan_floats(const Kernels& kernels, const Node& node, const PlanarFilters& filters, const Unary& clamp,
                 const Planning& planning) {
  const Tensor& x = planning.inputs[0];
  const Tensor& y = planning.outputs[0];
  PlanarStep step(kernels, filters, {node, filters, x.shape(), y.shape()}, x.shape()[0], clamp, planning.threads);
  const Tensor& slid = node.as<Conv>() ? y : x;
  const int64_t pixels = slid.size() / slid.shape().back();
  const size_t scratch = step.scratch_bytes();
  return {std::move(step), scratch,
          2 * static_cast<double>(pixels) * static_cast<double>(node.input(kWeights)->data.size())};
}

bool has_exact_float_sums(const Node& node) {
  const Shape& weights = node.input(kWeights)->data.shape();
  const auto* transposed = node.as<ConvTranspose>();
  int64_t depth = transposed ? weights[0] / transposed->groups : weights.back();
  for (size_t axis = 0; axis + 2 < weights.size(); ++axis) {
    depth *= transposed && transposed->window.dilation(axis) == 1
                 ? ceil_div(weights[axis + 1], transposed->window.stride(axis))
                 : weights[axis + 1];
  }
  if (!floats_sum_exactly(node, channel_axis(node), depth)) return false;
  // The high part of a bias has 24 bits.
  const Value* bias = node.input(kBias);
  if (!bias) return true;
  const Requantization constants(node.input(kInput)->type, node.input(kWeights)->type, bias->data, node.output()->type,
                                 bias->data.size());
  return std::ranges::all_of(constants.bias, [](int64_t whole) { return whole >= INT32_MIN && whole <= INT32_MAX; });
}

/// Takes a Clamp that follows the draft's node, and gives it. Else kNoClamp.
Unary take_clamp(const Value* result, Draft& draft) {
  const Node* reader = draft.free_reader(result);
  const Unary* unary = reader ? reader->as<Unary>() : nullptr;
  if (!unary || unary->kind != UnaryKind::Clamp || reader->output()->type != result->type) return kNoClamp;
  draft.take(*reader);
  return *unary;
}

}  // namespace

std::string planar_refusal(const Node& node) {
  const Value* weights = node.input(kWeights);
  const size_t rank = weights->rank() - 2;
  if (rank > 3 || !has_constant_filters(node) || !has_short_steps(node))
    return "on planes it takes only constant filters of up to three axes";
  const bool are_floats = node.input(kInput)->type == DataType::Float32 && node.output()->type == DataType::Float32 &&
                          is_real(weights->type);
  if (!are_floats && !has_exact_float_sums(node)) return "on planes it takes only float32, and short sums of bytes";
  if (!node.as<ConvTranspose>()) return {};
  int64_t phases = 1;
  for (size_t axis = 0; axis < rank; ++axis) phases *= window_of(node)->stride(axis);
  if (phases > 1024) return "a stride is too large";
  // Its band has padding, which the operator never multiplies.
  return !is_float(weights->type.data_type()) || are_finite(weights->data) ? "" : "a weight is not finite";
}

void compile_planar_convolution(const Node& node, Draft& draft) {
  const auto filters = std::make_shared<const PlanarFilters>(node, draft);
  const Unary clamp = take_clamp(node.output(), draft);
  draft.read(node.input(kInput), Layout::Planes);
  draft.write(draft.compiled.nodes.back()->output(), Layout::Planes);
  draft.compiled.denormals = Denormals::Flush;
  const Kernels& kernels = draft.kernels;
  if (!filters->multipliers) {
    draft.compiled.plan = [=, &node, &kernels](const Planning& planning) {
      return plan_floats(kernels, node, *filters, clamp, planning);
    };
    return;
  }
  const auto chains = std::make_shared<const std::array<Chain, 2>>(
      std::array{centering(kernels, node.input(kInput)->type),
                 requantizing(kernels, output_stage_of(node.output()->type, clamp), true)});
  draft.compiled.plan = [=, &node, &kernels](const Planning& planning) {
    using Place = Sequence::Place;
    Sequence sequence(kernels, planning);
    const auto planes_of = [](const Place& place) { return place.with(channels_first(place.view)); };
    const auto pixels_of = [](const Place& place) { return place.with(channels_last(place.view)); };
    const Place in = planes_of(sequence.input());
    const Place out = planes_of(sequence.output());
    const Place centered = sequence.temporary(DataType::Float32, in.view.shape());
    const Place sums = sequence.temporary(DataType::Float32, out.view.shape());
    const auto for_each_plane = [&](const Tensor& numbers) {
      return planes_of(Sequence::constant(numbers.broadcast(planning.outputs[0].shape())));
    };
    sequence.add((*chains)[0], {in}, centered);
    sequence.add([&](const Planning& part) { return plan_floats(kernels, node, *filters, kNoClamp, part); },
                 {pixels_of(centered)}, {pixels_of(sums)});
    sequence.add((*chains)[1], {sums, for_each_plane(filters->multipliers), for_each_plane(filters->high_biases)}, out);
    return std::move(sequence).finish();
  };
}

}  // namespace ferrule::cpu
