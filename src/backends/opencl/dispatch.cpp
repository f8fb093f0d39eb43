#include "dispatch.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

namespace ferrule::opencl {

Dispatch::Dispatch(Launch launch, const Device& device, Programs& programs)
    : launch_(std::move(launch)), kernel_(programs.kernel(launch_.program)) {
  const auto own_limit = query<size_t>(clGetKernelWorkGroupInfo, kernel_.get(), device.id(), CL_KERNEL_WORK_GROUP_SIZE);
  most_items_ = std::min<size_t>(std::bit_floor(own_limit), device.traits().largest_group);
  // A device may have more than three dimensions.
  const auto limits = query<std::array<size_t, 8>>(clGetDeviceInfo, device.id(), CL_DEVICE_MAX_WORK_ITEM_SIZES);
  most_along_ = {std::bit_floor(limits[0]), std::bit_floor(limits[1]), std::bit_floor(limits[2])};
  const std::optional<Grid> tuned = programs.tuned_group(launch_.program, sizes());
  group_ = tuned && allows(*tuned) ? *tuned : default_group(device.traits());
}

Grid Dispatch::group_of(size_t items, size_t x) const {
  items = std::min(std::max({items, launch_.team, launch_.shares}), most_items_);
  const size_t z = std::min({launch_.shares, items, most_along_[2]});
  // A kernel with teams has one dimension.
  if (launch_.items[1] == 1) return {std::min(items / z, most_along_[0]), 1, z};
  x = std::min({x, items / z, most_along_[0]});
  return {x, std::min(items / z / x, most_along_[1]), z};
}

Grid Dispatch::default_group(const DeviceTraits& device) const {
  // Sixteen neighbours load 256 bytes at once. There are fewer where over a quarter of the work-items would be spare.
  size_t x = 16;
  const auto columns = static_cast<int64_t>(launch_.items[0]);
  while (x > 1 && 4 * round_up(columns, static_cast<int64_t>(x)) > 5 * columns) x /= 2;
  return group_of(device.shares_memory ? 64 : 128, x);
}

std::vector<Grid> Dispatch::candidates() const {
  std::set<Grid> groups{group_};
  for (size_t items = 32; items <= 256; items *= 2) {
    for (size_t x = 1; x <= std::min(items, std::bit_ceil(launch_.items[0])); x *= 4) groups.insert(group_of(items, x));
  }
  return {groups.begin(), groups.end()};
}

bool Dispatch::allows(const Grid& group) const {
  return std::ranges::all_of(group, std::has_single_bit<size_t>) &&
         group == group_of(group[0] * group[1] * group[2], group[0]);
}

std::string Dispatch::sizes() const {
  std::string sizes = text(launch_.items[0], " ", launch_.items[1], " ", launch_.shares);
  for (const Argument& argument : launch_.arguments) {
    if (const auto* number = std::get_if<int32_t>(&argument)) sizes += text(" ", *number);
    if (const auto* slide = std::get_if<Int8>(&argument)) {
      for (const int32_t number : *slide) sizes += text(" ", number);
    }
  }
  return sizes;
}

void Dispatch::bind(std::span<const Location> locations, std::span<const size_t> block_bytes) {
  cl_uint index = 0;
  const auto set = [&]<class T>(const T& value) {
    check(clSetKernelArg(kernel_.get(), index++, sizeof(T), &value), "set a kernel's argument");
  };
  for (const Argument& argument : launch_.arguments) {
    const auto* pointer = std::get_if<Pointer>(&argument);
    if (!pointer) {
      std::visit(set, argument);
      continue;
    }
    const auto [buffer, offset] = locations[pointer->block];
    narrow(static_cast<int64_t>(offset + block_bytes[pointer->block]) / pointer->element_bytes);
    set(buffer);
    set(narrow(static_cast<int64_t>(offset) / pointer->element_bytes + pointer->offset));
  }
}

Event Dispatch::enqueue(cl_command_queue queue, bool timed) const {
  Grid grid;
  for (size_t k = 0; k < grid.size(); ++k) {
    grid[k] = round_up(static_cast<int64_t>(launch_.items[k]), static_cast<int64_t>(group_[k]));
  }
  cl_event event = nullptr;
  check(clEnqueueNDRangeKernel(queue, kernel_.get(), 3, nullptr, grid.data(), group_.data(), 0, nullptr,
                               timed ? &event : nullptr),
        "launch a kernel");
  return Event(event);
}

void Dispatch::tune(cl_command_queue timing_queue, Programs& programs) {
  constexpr int kTrials = 3;
  if (const auto tuned = programs.tuned_group(launch_.program, sizes()); tuned && allows(*tuned)) {
    group_ = *tuned;
    return;
  }
  std::pair<double, Grid> best{HUGE_VAL, group_};
  for (const Grid& candidate : candidates()) {
    group_ = candidate;
    for (int trial = 0; trial < kTrials; ++trial) {
      const Event event = enqueue(timing_queue, true);
      check(clFinish(timing_queue), "run a kernel");
      const double seconds = seconds_of(event);
      best = std::min(best, {seconds, candidate});
      if (seconds > 2 * best.first) break;
    }
  }
  group_ = best.second;
  programs.keep_tuned_group(launch_.program, sizes(), group_);
}

}  // namespace ferrule::opencl
