#include "ops/window.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/fail.h"

namespace ferrule {
namespace {

void check_list(const Ints& list, std::string_view name, size_t spatial_rank, int64_t lowest) {
  require(list.empty() || list.size() == spatial_rank, name, " ", list, " do not suit ", spatial_rank, " spatial axes");
  for (const int64_t item : list) {
    require(item >= lowest && item <= INT32_MAX, name, " ", list, " must be from ", lowest, " to ", INT32_MAX);
  }
}

}  // namespace

WindowAxis::Taps WindowAxis::taps_within(int64_t out, int64_t begin, int64_t end) const {
  const auto taps_before = [&](int64_t limit) {
    return std::min(ceil_div(std::max<int64_t>(limit - position(out, 0), 0), dilation), kernel);
  };
  const int64_t first = taps_before(begin);
  return {first, taps_before(end) - first};
}

void Window::check(size_t spatial_rank) const {
  check_list(strides, "strides", spatial_rank, 1);
  check_list(dilations, "dilations", spatial_rank, 1);
  check_list(pads_begin, "pads", spatial_rank, 0);
  check_list(pads_end, "pads", spatial_rank, 0);
}

Dim Window::output_size(size_t axis, Dim input, Dim kernel) const {
  require(!kernel.known() || (kernel.number() > 0 && kernel.number() <= INT32_MAX), "a kernel cannot have size ",
          kernel);
  const int64_t step = stride(axis);
  if (padding != Padding::Explicit) return (input + (step - 1)) / step;
  if (input.known() && kernel.known() && !ceil) {
    // The usual case in plain numbers, since every new plan comes here several times for each convolution.
    const int64_t room = input.number() + pad_begin(axis) + pad_end(axis) - (kernel.number() - 1) * dilation(axis) - 1;
    if (room >= 0) return room / step + 1;
  }

  const Dim extent = (kernel - 1) * dilation(axis) + 1;
  const Dim padded = input + pad_begin(axis) + pad_end(axis);
  const Dim places = (padded - extent + (ceil ? step - 1 : 0)) / step + 1;
  if (!ceil && !places.known()) return places;
  // With `ceil`, the last window must start before the input ends.
  const Dim starts = (input + pad_begin(axis) + (step - 1)) / step;
  if (!places.known() || !starts.known()) return Dim::opaque('w', places, starts);

  require(places.number() > 0 || input == 0, "a window of size ", extent, " does not fit spatial axis ", axis,
          ", whose size with padding is ", padded);
  const bool drops_last = ceil && places.number() > starts.number();
  return std::max<int64_t>(places.number() - (drops_last ? 1 : 0), 0);
}

WindowAxis Window::along(size_t axis, int64_t input, int64_t kernel) const {
  const int64_t output = output_size(axis, input, kernel).number();
  WindowAxis way{input, output, kernel, stride(axis), dilation(axis), pad_begin(axis), pad_end(axis)};
  if (padding == Padding::Explicit) return way;
  const int64_t total = std::max<int64_t>((output - 1) * way.stride + way.extent() - input, 0);
  way.pad_begin = padding == Padding::SameUpper ? total / 2 : total - total / 2;
  way.pad_end = total - way.pad_begin;
  return way;
}

void for_each_place(const WindowAxes& axes, FunctionRef<void(const Shape&)> visit) {
  Shape places;
  for (const WindowAxis& axis : axes) places.push_back(axis.output);
  for_each_index(places, visit);
}

void for_each_tap(const WindowAxes& axes, const Shape& out, FunctionRef<void(int64_t, int64_t)> visit) {
  Shape firsts;
  Shape counts;
  for (size_t a = 0; a < axes.size(); ++a) {
    const auto [first, count] = axes[a].taps_within(out[a], 0, axes[a].input);
    firsts.push_back(first);
    counts.push_back(count);
  }
  for_each_index(counts, [&](const Shape& index) {
    uint64_t tap = 0;  // A pool's kernel is no tensor, so it may have more taps than 64 bits count.
    int64_t pixel = 0;
    for (size_t a = 0; a < axes.size(); ++a) {
      tap = tap * axes[a].kernel + firsts[a] + index[a];
      pixel = pixel * axes[a].input + axes[a].position(out[a], firsts[a] + index[a]);
    }
    visit(static_cast<int64_t>(tap), pixel);
  });
}

}  // namespace ferrule
