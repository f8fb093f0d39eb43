#include "backends/cpu/conv/schedule.h"

#include <cmath>

#include "backends/cpu/numbers.h"
#include "base/cache.h"

namespace ferrule::cpu {
namespace {

/// An operand of the kernel, as images.
struct Images {
  Images(const Tensor& tensor, int64_t lines, int64_t pixels)
      : pixel_stride(row_stride(tensor) * size_of(tensor.type())),
        line_stride(pixel_stride * pixels),
        image_stride(line_stride * lines) {}

  Image at(void* data, int64_t image) const {
    return {bytes_of(data) + image * image_stride, pixel_stride, line_stride};
  }

  int64_t pixel_stride;
  int64_t line_stride;
  int64_t image_stride;
};

struct PlannedLayer {
  PlannedLayer(const FusedLayer& fused, const Shape& input, const Shape& output, bool alone, const Planning& planning)
      : fused(&fused),
        geometry(fused.geometry(input, output, alone)),
        form(fused.form_for(geometry)),
        epilogue(fused.epilogue(), planning) {
    const auto pixels = static_cast<double>(geometry.images * geometry.y.output * geometry.x.output);
    cycles = pixels * (form->layer->cycles_per_pixel(geometry) +
                       static_cast<double>(geometry.out_channels) * fused.epilogue().cycles_per_element());
  }

  const FusedLayer* fused;
  Geometry geometry;
  std::shared_ptr<const Form> form;
  Epilogue::Planned epilogue;
  double cycles;
  // In a pipeline: the most lines made at once, which for all but the last layer is also what its ring holds.
  int64_t lines = 0;
  int64_t pixel_bytes = 0;
  int64_t ring_offset = 0;
};

/// How the lines and the channels of each image are cut into items of work.
struct Cuts {
  int64_t bands;
  int64_t columns;
};

/// Threads that share the lines each read all the weights, and threads that share the channels each read all the input,
/// most of it from another core's cache. This takes the mix whose slowest thread finishes first.
Cuts best_cuts(const PlannedLayer& planned, int threads, double input_bytes, double output_bytes) {
  const Layer& layer = *planned.form->layer;
  const Geometry& geometry = planned.geometry;
  const int64_t units = ceil_div(geometry.y.output, layer.line_unit());
  // A little more than the best size is better than a further band.
  const int64_t most_units = std::max<int64_t>(layer.band_lines(geometry) * 9 / 8 / layer.line_unit(), 1);
  const int64_t fewest_bands = ceil_div(units, most_units);
  Cuts best{fewest_bands, 1};
  double least = HUGE_VAL;
  for (int64_t columns = 1; threads > 1 && columns <= std::min<int64_t>(threads, layer.parts()); ++columns) {
    const int64_t sharers = threads / columns;
    if (columns < std::min<int64_t>(threads, layer.parts()) && threads % columns != 0) continue;
    const int64_t bands = std::min(round_up(fewest_bands, ceil_div(sharers, geometry.images)), units);
    const int64_t own_bands = ceil_div(geometry.images * bands, sharers);
    const auto share = [](int64_t whole, int64_t parts) {
      return static_cast<double>(ceil_div(whole, parts)) / static_cast<double>(whole);
    };
    const double line_share =
        std::max(share(units * geometry.images, sharers), share(geometry.images * bands, sharers));
    const double column_share = share(layer.parts(), columns);
    const double weights = static_cast<double>(layer.packed_bytes()) * column_share;
    const bool weights_stay = weights < static_cast<double>(core_cache_bytes()) / 2;
    const double foreign =
        columns == 1
            ? 0
            : (input_bytes * (layer.parts_share_input() ? 1 : column_share) + output_bytes * column_share) * line_share;
    // About what a core draws from the shared cache, or from another core's.
    constexpr double kBytesPerCycle = 8;
    const double cost = planned.cycles * line_share * column_share +
                        (weights * static_cast<double>(weights_stay ? 1 : own_bands) + foreign) / kBytesPerCycle;
    if (cost >= least) continue;
    least = cost;
    best = {bands, columns};
  }
  return best;
}

Step plan_alone(const FusedLayer& fused, const Planning& planning) {
  const Tensor& input = planning.inputs[0];
  const Tensor& output = planning.outputs[0];
  const PlannedLayer planned(fused, input.shape(), output.shape(), true, planning);
  const Geometry& geometry = planned.geometry;
  const Layer& layer = *planned.form->layer;
  const int threads = useful_threads(planning.threads, planned.cycles + static_cast<double>(layer.packed_bytes()) / 16);
  const Cuts cuts =
      best_cuts(planned, threads, static_cast<double>(input.byte_size()), static_cast<double>(output.byte_size()));
  const int64_t unit = layer.line_unit();
  const int64_t units = ceil_div(geometry.y.output, unit);

  Regions scratch;
  std::vector<Tensor> operands;
  if (fused.packs_in_each_run()) {
    scratch.add(fused.packing_bytes());
    operands.assign(planning.inputs.begin(), planning.inputs.end());
  }
  const int64_t thread_bytes = round_up(layer.scratch_bytes(geometry, ceil_div(units, cuts.bands) * unit), kAlignment);
  const int64_t first_thread = scratch.add(checked_mul(thread_bytes, threads));
  ZeroPoints zero_points;
  if (fused.zero_points() != kAbsent) {
    const Tensor& given = planning.inputs[fused.zero_points()];
    zero_points = {nullptr, !is_unsigned(given.data_type()), output.size() / geometry.out_channels / given.size()};
  }
  const Images in(input, geometry.y.input, geometry.x.input);
  const Images out(output, geometry.y.output, geometry.x.output);

  // Finding the way to the microkernel takes a few hundred cycles, which matters only below this.
  constexpr double kFewCycles = 4000;
  if (planned.cycles < kFewCycles && threads == 1 && geometry.images * cuts.bands == 1 && operands.empty() &&
      fused.zero_points() == kAbsent) {
    const Call unbound{};
    const Piece whole{.call = unbound,
                      .geometry = geometry,
                      .epilogue = &planned.epilogue,
                      .packed = planned.form->weights(),
                      .lines = {0, geometry.y.output},
                      .parts = {0, layer.parts()},
                      .in = in.at(nullptr, 0),
                      .out = out.at(nullptr, 0)};
    if (auto shortcut = layer.shortcut(whole)) {
      return {std::move(shortcut), static_cast<size_t>(scratch.size()), fused.flops(geometry)};
    }
  }

  auto run = [=, &fused, &layer, parts = layer.parts(), operands = std::move(operands)](const Call& call) {
    if (!operands.empty()) fused.pack(call, operands, threads, call.scratch);
    ZeroPoints given = zero_points;
    given.data = optional_input(call, fused.zero_points());
    const int64_t bands = planned.geometry.images * cuts.bands;
    parallel_for(threads, cuts.columns * bands, [&](int64_t item, int thread) {
      // Sizes are small here, and narrow divisions are several times faster on many cores.
      const auto divide = [](uint32_t a, uint32_t b) { return std::pair(a / b, a % b); };
      const auto [column, band] = divide(item, bands);
      const auto [image, index] = divide(band, cuts.bands);
      const Range own = Range{0, units}.part(index, cuts.bands);
      layer.run({.call = call,
                 .geometry = planned.geometry,
                 .epilogue = &planned.epilogue,
                 .packed = operands.empty() ? planned.form->weights() : PackedWeights{call.scratch},
                 .zero_points = given,
                 .image = image,
                 .lines = {own.begin * unit, std::min(own.end * unit, planned.geometry.y.output)},
                 .parts = Range{0, parts}.part(column, cuts.columns),
                 .in = in.at(call.inputs[0], image),
                 .out = out.at(call.outputs[0], image),
                 .scratch = call.scratch + first_thread + thread * thread_bytes});
    });
  };
  return {std::move(run), static_cast<size_t>(scratch.size()), fused.flops(geometry)};
}

/// Layer fusion, as in Alwani and others, "Fused-layer CNN accelerators" (2016).
///
/// Layers that hand their results on through rings of a few lines, which never leave the core's cache. Each thread
/// takes a strip of the last layer's lines, and pulls the lines that it needs through the layers before.
class Pipeline {
 public:
  Pipeline(const std::deque<FusedLayer>& layers, const Planning& planning)
      : layers_(plan_each(layers, planning)),
        in_(planning.inputs[0], layers_[0].geometry.y.input, layers_[0].geometry.x.input),
        out_(planning.outputs[0], last().y.output, last().x.output) {
    double cycles = 0;
    // The rest of the cache is for the input and the output that stream through.
    int64_t room = core_cache_bytes() * 5 / 8;
    for (const PlannedLayer& planned : layers_) {
      cycles += planned.cycles;
      room -= planned.form->layer->packed_bytes();
      flops += planned.fused->flops(planned.geometry);
    }
    threads_ = useful_threads(planning.threads, cycles);
    strips_ = std::min(ceil_div(threads_, last().images), last().y.output);

    constexpr int64_t kMostLines = 8;
    int64_t lines = std::min(kMostLines, ceil_div(last().y.output, strips_));
    while (size_rings(lines) > room && lines > 1) --lines;
    Regions regions;
    int64_t most = 0;
    for (PlannedLayer& planned : layers_) {
      most = std::max(most, planned.form->layer->scratch_bytes(planned.geometry, planned.lines));
      if (&planned != &layers_.back()) planned.ring_offset = regions.add(ring_bytes(planned));
    }
    layer_scratch_ = regions.add(most);
    thread_bytes_ = regions.size();
    scratch_bytes = checked_mul(thread_bytes_, threads_);
  }

  void operator()(const Call& call) const {
    parallel_for(threads_, last().images * strips_, [&](int64_t item, int thread) {
      Strip strip{call, item / strips_, call.scratch + thread * thread_bytes_};
      const Range lines = Range{0, last().y.output}.part(item % strips_, strips_);
      const int64_t bands = ceil_div(lines.size(), layers_.back().lines);
      for (int64_t band = 0; band < bands; ++band) make(strip, layers_.size() - 1, lines.part(band, bands));
    });
  }

  double flops = 0;
  size_t scratch_bytes = 0;

 private:
  struct Strip {
    const Call& call;
    int64_t image;
    std::byte* scratch;
    /// For each layer, the end of the lines that it has made.
    std::array<int64_t, kMostFusedLayers> made{};
  };

  static std::vector<PlannedLayer> plan_each(const std::deque<FusedLayer>& layers, const Planning& planning) {
    std::vector<PlannedLayer> planned;
    planned.reserve(layers.size());
    Shape input = planning.inputs[0].shape();
    for (const FusedLayer& fused : layers) {
      const Value* result = fused.node().output();
      const Shape output = to_shape(planning.info(result).shape);
      planned.emplace_back(fused, input, output, false, planning).pixel_bytes =
          skewed_stride(output.back() * size_of(result->type));
      input = output;
    }
    return planned;
  }

  const Geometry& last() const { return layers_.back().geometry; }
  static int64_t ring_bytes(const PlannedLayer& planned) {
    return planned.lines * planned.geometry.x.output * planned.pixel_bytes;
  }

  /// For bands of that many lines of the last layer. Returns the bytes that they keep busy.
  int64_t size_rings(int64_t lines) {
    int64_t bytes = 0;
    for (size_t k = layers_.size(); k-- > 0;) {
      layers_[k].lines = std::min(lines, layers_[k].geometry.y.output);
      bytes += ring_bytes(layers_[k]);
      lines = layers_[k].geometry.seen_by({0, layers_[k].lines}).size();
    }
    return bytes + lines * in_.line_stride;
  }

  Image ring(const Strip& strip, size_t index) const {
    const PlannedLayer& planned = layers_[index];
    return {strip.scratch + planned.ring_offset, planned.pixel_bytes, planned.geometry.x.output * planned.pixel_bytes,
            planned.lines};
  }

  void make(Strip& strip, size_t index, Range lines) const {
    const PlannedLayer& planned = layers_[index];
    if (index > 0) {
      const Range seen = planned.geometry.seen_by(lines);
      const Range missing{std::max(seen.begin, strip.made[index - 1]), std::min(seen.end, planned.geometry.y.input)};
      if (missing.size() > 0) make(strip, index - 1, missing);
    }
    const Layer& layer = *planned.form->layer;
    const Image in = index == 0 ? in_.at(strip.call.inputs[0], strip.image) : ring(strip, index - 1);
    const Image out = index + 1 == layers_.size() ? out_.at(strip.call.outputs[0], strip.image) : ring(strip, index);
    for (int64_t y = lines.begin; y < lines.end;) {
      const int64_t end = y + std::min(lines.end - y, out.lines_in_a_row(y));
      layer.run({.call = strip.call,
                 .geometry = planned.geometry,
                 .epilogue = &planned.epilogue,
                 .packed = planned.form->weights(),
                 .image = strip.image,
                 .lines = {y, end},
                 .parts = {0, layer.parts()},
                 .in = in,
                 .out = out,
                 .scratch = strip.scratch + layer_scratch_});
      y = end;
    }
    strip.made[index] = lines.end;
  }

  std::vector<PlannedLayer> layers_;
  Images in_;
  Images out_;
  int threads_;
  int64_t strips_;
  int64_t layer_scratch_;
  int64_t thread_bytes_;
};

}  // namespace

Step plan_layers(const std::deque<FusedLayer>& layers, const Planning& planning) {
  if (layers.size() == 1) return plan_alone(layers[0], planning);
  Pipeline pipeline(layers, planning);
  Step step{{}, pipeline.scratch_bytes, pipeline.flops};
  step.run = std::move(pipeline);
  return step;
}

}  // namespace ferrule::cpu
