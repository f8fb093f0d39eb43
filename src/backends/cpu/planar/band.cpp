#include "backends/cpu/planar/band.h"

#include <cstring>

namespace ferrule::cpu {

Band::Strips::Strips(const PlanarAxis& axis, int64_t reach) : stride(axis.in_stride) {
  Ints positions;
  for (const PlanarAxis::Kind& kind : axis.kinds)
    positions.insert(positions.end(), kind.positions.begin(), kind.positions.end());
  std::ranges::sort(positions);
  for (const int64_t position : positions) {
    const auto [strip, places] = find(position);
    if (strip < 0 || places > reach) {
      starts.push_back(position);
    } else {
      overhang = std::max(overhang, places);
    }
  }
}

std::pair<int64_t, int64_t> Band::Strips::find(int64_t position) const {
  for (int64_t strip = std::ssize(starts); strip-- > 0;) {
    const int64_t distance = position - starts[strip];
    if (distance >= 0 && distance % stride == 0) return {strip, distance / stride};
  }
  return {-1, 0};
}

Band::Band(const Kernels& kernels, const ByAxis<PlanarAxis>& axes, int64_t channels, ByAxis<int64_t> sizes,
           ByAxis<int64_t> origins)
    : moves_(kernels.move),
      lanes_(kernels.lanes),
      channels_(channels),
      sizes_(sizes),
      origins_(origins),
      // Further than this, a dilated tap would share less with the others than the gap between them costs.
      strips_{Strips(axes[0], 0), Strips(axes[1], 4 * axes[1].kernel), Strips(axes[2], 32 * axes[2].kernel)} {}

void Band::reserve(int64_t lines, int64_t columns) {
  line_bytes_ = round_up(std::max(columns, lanes_) + strips_[2].overhang, lanes_) * 4;
  // An odd number of cache lines, so that the planes fall into different sets of the cache.
  plane_bytes_ = round_up(checked_mul(lines + strips_[1].overhang, line_bytes_), kAlignment) | kAlignment;
}

int64_t Band::offset(int64_t channel, const ByAxis<int64_t>& position) const {
  int64_t plane = channel;
  ByAxis<int64_t> places;
  for (size_t axis = 0; axis < 3; ++axis) {
    const auto [strip, along] = strips_[axis].find(position[axis]);
    plane = plane * std::ssize(strips_[axis].starts) + strip;
    places[axis] = along;
  }
  return plane * plane_bytes_ + places[1] * line_bytes_ + places[2] * 4;
}

Band::Inside Band::inside(size_t axis, int64_t start, Range steps) const {
  const Strips& strips = strips_[axis];
  const int64_t first = origins_[axis] + steps.begin * strips.stride + start;
  const auto places_before = [&](int64_t input) {
    return std::min(ceil_div(std::max<int64_t>(input - first, 0), strips.stride), steps.size() + strips.overhang);
  };
  return {first, {places_before(0), places_before(sizes_[axis])}};
}

void Band::pad(const ByAxis<Range>& steps, std::byte* memory) const {
  // A vector that is longer than the line would read whatever was there, which may be slow to multiply.
  bool has_padding = steps[2].size() < lanes_;
  for (size_t axis = 0; axis < 3; ++axis) {
    for (const int64_t start : strips_[axis].starts) {
      has_padding |= inside(axis, start, steps[axis]).places.size() < steps[axis].size() + strips_[axis].overhang;
    }
  }
  if (has_padding) std::memset(memory, 0, bytes());
}

void Band::copy_plane(Source from, Target to, int64_t rows, int64_t columns) const {
  const int64_t stride = strips_[2].stride;
  if (stride == 1) return moves_.copy_rows(from, to, rows, columns * 4, 0);
  if (stride == 2) return moves_.take_every_other(from, to, rows, columns);
  for (int64_t r = 0; r < rows; ++r) {
    const float* line = floats_at(from.data + r * from.stride);
    for (int64_t c = 0; c < columns; ++c) floats_at(to.data + r * to.stride)[c] = line[c * stride];
  }
}

void Band::copy(const float* first_plane, const ByAxis<Range>& steps, std::byte* memory) const {
  const int64_t channel_size = sizes_[0] * sizes_[1] * sizes_[2];
  const int64_t channel_bytes = bytes() / channels_;
  for (const int64_t z_start : strips_[0].starts) {
    const Inside z = inside(0, z_start, steps[0]);
    for (const int64_t y_start : strips_[1].starts) {
      const Inside y = inside(1, y_start, steps[1]);
      for (const int64_t x_start : strips_[2].starts) {
        const Inside x = inside(2, x_start, steps[2]);
        std::byte* to = memory + y.places.begin * line_bytes_ + x.places.begin * 4;
        memory += plane_bytes_;
        if (z.places.size() == 0 || y.places.size() == 0 || x.places.size() == 0) continue;
        const int64_t line = z.first_input * sizes_[1] + y.first_input + y.places.begin * strips_[1].stride;
        const float* from = first_plane + line * sizes_[2] + x.first_input + x.places.begin * strips_[2].stride;
        for (int64_t c = 0; c < channels_; ++c) {
          copy_plane({bytes_of(from + c * channel_size), sizes_[2] * strips_[1].stride * 4},
                     {to + c * channel_bytes, line_bytes_}, y.places.size(), x.places.size());
        }
      }
    }
  }
}

}  // namespace ferrule::cpu
