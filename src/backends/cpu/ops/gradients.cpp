// The gradient of a convolution's weights is a product that sums over the pixels: the output's gradient, transposed,
// times the windows of the input. Both sides are laid out for the microkernel a block of pixels at a time.

#include <algorithm>
#include <utility>

#include "backends/cpu/operators.h"
#include "backends/cpu/sequence.h"
#include "backends/cpu/work.h"
#include "base/cache.h"
#include "ferrule/ops/elementwise.h"
#include "gemm/panels.h"
#include "ops/window_gradients.h"
#include "tensor/layout.h"

namespace ferrule::cpu {
namespace {

/// Where the windows lie in the input. A line runs along the last spatial axis, of the images or of the kernel.
struct Windows {
  static constexpr int64_t kPadding = -1;

  Windows(const WeightGradient& op, const Shape& input, const Shape& output)
      : channels(input.back()), inputs(channels / op.groups), outputs(output.back() / op.groups), groups(op.groups) {
    WindowAxes axes = op.axes(input, output);
    x = axes.back();
    axes.pop_back();
    for (const WindowAxis& axis : axes) kernel_lines *= axis.kernel;
    const int64_t image_size = product(input, 1, input.size());
    for (int64_t image = 0; image < input[0]; ++image) {
      for_each_place(axes, [&](const Shape& place) {
        const size_t first = starts.size();
        starts.resize(first + kernel_lines, kPadding);
        for_each_tap(axes, place, [&](int64_t tap, int64_t line) {
          starts[first + tap] = image * image_size + line * x.input * channels;
        });
      });
    }
  }

  int64_t pixels() const { return std::ssize(starts) / kernel_lines * x.output; }
  /// The weights of one output channel.
  int64_t depth() const { return kernel_lines * x.kernel * inputs; }

  /// Calls `visit(line, its pixels, how many of `block` come before)` for each line of the output.
  template <class Visit>
  void for_each_line(Range block, Visit visit) const {
    for (int64_t pixel = block.begin; pixel < block.end;) {
      const int64_t first = pixel % x.output;
      const int64_t count = std::min(x.output - first, block.end - pixel);
      visit(pixel / x.output, Range{first, first + count}, pixel - block.begin);
      pixel += count;
    }
  }

  /// Those of a line's `pixels` for which `length` floats, from `offset` on in the window, are all inside the input.
  Range inside(Range pixels, int64_t offset, int64_t length) const {
    const int64_t step = x.stride * channels;
    const int64_t begin = std::clamp(-floor_div(offset, step), pixels.begin, pixels.end);
    return {begin, std::clamp(floor_div(x.input * channels - length - offset, step) + 1, begin, pixels.end)};
  }

  WindowAxis x;
  int64_t channels;
  /// In each group.
  int64_t inputs;
  int64_t outputs;
  int64_t groups;
  int64_t kernel_lines = 1;
  /// For each line of the output and of the kernel, the offset of the input's line.
  Ints starts;
};

/// Writes a row of the panel's columns for each pixel of the block.
void pack_windows(const simd::MoveKernels& move, const Windows& windows, const float* input, Range block,
                  const gemm::Panel& panel, float* packed) {
  const WindowAxis& x = windows.x;
  const int64_t line_size = x.input * windows.channels;
  const int64_t step = x.stride * windows.channels;
  const int64_t kernel_line = x.kernel * windows.inputs;
  const int64_t run = windows.groups == 1 && x.dilation == 1 ? kernel_line : windows.inputs;
  if (panel.columns.size() < panel.width) std::fill_n(packed, block.size() * panel.width, 0);
  for (int64_t done = 0, length = 0; done < panel.columns.size(); done += length) {
    const int64_t column = panel.columns.begin % windows.depth() + done;
    length = std::min(run - column % run, panel.columns.size() - done);
    const int64_t offset = x.position(0, column % kernel_line / windows.inputs) * windows.channels +
                           panel.group * windows.inputs + column % windows.inputs;
    windows.for_each_line(block, [&](int64_t line, Range pixels, int64_t before) {
      const int64_t start = windows.starts[line * windows.kernel_lines + column / kernel_line];
      const auto row = [&](int64_t pixel) { return packed + (before + pixel - pixels.begin) * panel.width + done; };
      const bool is_padding = start == Windows::kPadding;
      const Range whole = is_padding ? Range{pixels.end, pixels.end} : windows.inside(pixels, offset, length);
      if (whole.size() > 0) {
        move.copy_rows({bytes_of(input + start + whole.begin * step + offset), step * 4},
                       {bytes_of(row(whole.begin)), panel.width * 4}, whole.size(), length * 4, 0);
      }
      for (const Range border : {Range{pixels.begin, whole.begin}, Range{whole.end, pixels.end}}) {
        for (int64_t pixel = border.begin; pixel < border.end; ++pixel) {
          std::fill_n(row(pixel), length, 0);
          const int64_t at = pixel * step + offset;
          const Range real{std::max<int64_t>(at, 0), std::min(at + length, line_size)};
          if (!is_padding && real.size() > 0)
            std::copy_n(input + start + real.begin, real.size(), row(pixel) + (real.begin - at));
        }
      }
    });
  }
}

/// Sums over some of the pixels into `sums`, for some of the panels.
class WeightProduct {
 public:
  WeightProduct(const Kernels& kernels, Windows windows)
      : windows(std::move(windows)),
        panels(kernels.gemm->floats(), {this->windows.groups, this->windows.depth(), 1, 1}),
        kernels_(kernels),
        dispatch_(kernels.gemm->floats()),
        // The transposed gradients stay in the cache while the panels pass.
        block_(std::clamp<int64_t>(core_cache_bytes() / 2 / ((this->windows.outputs + panels.widest()) * 4), 64, 448)),
        row_bytes_(round_up(block_ * 4, kAlignment) | kAlignment) {}

  int64_t scratch_bytes() const {
    return windows.outputs * row_bytes_ + round_up(block_ * panels.widest() * 4, kAlignment);
  }

  void run(const Call& call, Range pixels, Range own_panels, std::byte* scratch, float* sums) const {
    const float* x = call.input<float>(0);
    const float* dy = call.input<float>(1);
    std::byte* packed = scratch + windows.outputs * row_bytes_;
    const int64_t channels = windows.groups * windows.outputs;
    const int64_t depth = windows.depth();
    const int64_t blocks = ceil_div(pixels.size(), block_);
    for (int64_t b = 0; b < blocks; ++b) {
      const Range block = pixels.part(b, blocks);
      for (int64_t p = own_panels.begin, group = -1; p < own_panels.end; ++p) {
        const gemm::Panel panel = panels[p];
        if (std::exchange(group, panel.group) != panel.group) {
          kernels_.move.transpose({bytes_of(dy + block.begin * channels + group * windows.outputs), channels * 4},
                                  {scratch, row_bytes_}, block.size(), windows.outputs);
        }
        pack_windows(kernels_.move, windows, x, block, panel, floats_at(packed));
        const Target out{bytes_of(sums + group * windows.outputs * depth + panel.columns.begin % depth), depth * 4};
        dispatch_.run({.a = {scratch, row_bytes_, block.size() * 4},
                       .m = windows.outputs,
                       .n = panel.columns.size(),
                       .b = packed,
                       .addend = b == 0 ? Source{} : Source{out.data, out.stride},
                       .output_stage = simd::kPlainFloats,
                       .c = out,
                       .c_is_cold = true});
        call.may_stop_after(block.size() * windows.outputs * panel.width);
      }
    }
  }

  const Windows windows;
  const gemm::Panels panels;

 private:
  const Kernels& kernels_;
  const gemm::Dispatch& dispatch_;
  int64_t block_;
  /// An odd number of cache lines, so that the rows of a tile fall into different sets of the cache.
  int64_t row_bytes_;
};

void add_products(const float* a, const float* b, int64_t count, float* __restrict sums) {
  for (int64_t i = 0; i < count; ++i) sums[i] += a[i] * b[i];
}

/// With one channel in each group there is no product to speak of. `sums` is [taps, channels].
void sum_depthwise(const Windows& windows, const float* x, const float* dy, Range block, float* sums) {
  const int64_t channels = windows.channels;
  std::fill_n(sums, windows.depth() * channels, 0);
  windows.for_each_line(block, [&](int64_t line, Range pixels, int64_t /*before*/) {
    for (int64_t tap = 0; tap < windows.depth(); ++tap) {
      const int64_t start = windows.starts[line * windows.kernel_lines + tap / windows.x.kernel];
      if (start == Windows::kPadding) continue;
      const int64_t offset = windows.x.position(0, tap % windows.x.kernel) * channels;
      const Range whole = windows.inside(pixels, offset, channels);
      for (int64_t pixel = whole.begin; pixel < whole.end; ++pixel) {
        add_products(x + start + pixel * windows.x.stride * channels + offset,
                     dy + (line * windows.x.output + pixel) * channels, channels, sums + tap * channels);
      }
    }
  });
}

Step plan_weight_gradient(const Kernels& kernels, const WeightGradient& op, const Planning& planning) {
  const auto product = std::make_shared<const WeightProduct>(
      kernels, Windows(op, planning.inputs[0].shape(), planning.inputs[1].shape()));
  const Windows& windows = product->windows;
  const int64_t count = planning.outputs[0].size();
  const double products = static_cast<double>(count) * static_cast<double>(windows.pixels());
  const bool is_depthwise = windows.inputs == 1 && windows.outputs == 1;
  const int threads =
      useful_threads(planning.threads, products / (is_depthwise ? 2 : kernels.gemm->floats().macs_per_cycle()));
  // Threads share the pixels if each can keep sums of its own in its cache, and else the panels.
  const bool by_pixels = is_depthwise || count * 4 < core_cache_bytes();
  const int64_t parts = std::min<int64_t>(threads, by_pixels ? windows.pixels() : product->panels.count());
  const bool gathers = is_depthwise || (by_pixels && parts > 1);

  Regions scratch;
  scratch.add(gathers ? (parts + 1) * count * 4 : 0);
  const int64_t first_thread = scratch.add(threads * product->scratch_bytes());
  auto run = [=, &kernels, &windows](const Call& call) {
    float* partial = gathers ? floats_at(call.scratch) : call.output<float>();
    parallel_for(threads, parts, [&](int64_t part, int thread) {
      const Range pixels = Range{0, windows.pixels()}.part(part, by_pixels ? parts : 1);
      float* sums = partial + (by_pixels ? part * count : 0);
      if (is_depthwise) return sum_depthwise(windows, call.input<float>(0), call.input<float>(1), pixels, sums);
      product->run(call, pixels, Range{0, product->panels.count()}.part(part, by_pixels ? 1 : parts),
                   call.scratch + first_thread + thread * product->scratch_bytes(), sums);
    });
    if (!gathers) return;
    float* total = is_depthwise ? partial + parts * count : call.output<float>();
    kernels.row.fold_columns(Fold::Sum, {call.scratch, count * 4}, {}, parts, count, 1, total);
    if (!is_depthwise) return;
    kernels.move.transpose({bytes_of(total), windows.channels * 4}, {call.output(), windows.depth() * 4},
                           windows.depth(), windows.channels);
  };
  return {std::move(run), static_cast<size_t>(scratch.size()), 2 * products};
}

Step plan_pool_gradient(const Kernels& /*kernels*/, const PoolGradient& op, const Planning& planning) {
  const Shape& shape = planning.inputs[0].shape();
  const int64_t images = shape[0];
  const int64_t channels = shape.back();
  const int64_t from = planning.inputs[0].size() / images;
  const int64_t to = planning.inputs[1].size() / images;
  const int threads = useful_threads(planning.threads, static_cast<double>(images * from));
  const int64_t thread_bytes = round_up(channels * 4, kAlignment);
  auto run = [=, &op, axes = pool_axes(op.pool, shape)](const Call& call) {
    parallel_for(threads, images, [&](int64_t n, int thread) {
      float* dx = call.output<float>() + n * from;
      std::fill_n(dx, from, 0);
      op.spread(axes, channels, call.input<float>(0) + n * from, call.input<float>(1) + n * to,
                call.input<float>(2) + n * to, floats_at(call.scratch + thread * thread_bytes), dx);
    });
  };
  return {std::move(run), static_cast<size_t>(threads * thread_bytes)};
}

template <class Descriptor, Step (*Plan)(const Kernels&, const Descriptor&, const Planning&)>
void compile(const Node& node, Draft& draft) {
  for (const Value* input : node.inputs) draft.read(input);
  draft.write(node.output());
  draft.compiled.denormals = Denormals::Flush;
  draft.compiled.plan = [&op = *node.as<Descriptor>(), &kernels = draft.kernels](const Planning& planning) {
    return Plan(kernels, op, planning);
  };
  convert_operands_to_floats(draft);
}

std::string refusal(const Node& node) { return refusal_unless_like_floats(node); }

constexpr Operator kOperators[] = {
    {"WeightGradient", refusal, compile<WeightGradient, plan_weight_gradient>},
    {"PoolGradient", refusal, compile<PoolGradient, plan_pool_gradient>},
};

}  // namespace

Operators gradient_operators() { return kOperators; }

}  // namespace ferrule::cpu
