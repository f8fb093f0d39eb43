#include "dispatch.h"

#include <algorithm>
#include <bit>
#include <set>

namespace ferrule::opencl {

Dispatch::Dispatch(Launch launch, const Device& device, Programs& programs)
    : launch_(std::move(launch)), kernel_(programs.kernel(launch_.program)) {
  const auto own_limit = query<size_t>(clGetKernelWorkGroupInfo, kernel_.get(), device.id(), CL_KERNEL_WORK_GROUP_SIZE);
  most_items_ = std::min<size_t>(std::bit_floor(own_limit), device.traits().largest_group);
  // A device may have more than three dimensions.
  const auto limits = query<std::array<size_t, 8>>(clGetDeviceInfo, device.id(), CL_DEVICE_MAX_WORK_ITEM_SIZES);
  most_along_ = {std::bit_floor(limits[0]), std::bit_floor(limits[1]), std::bit_floor(limits[2])};
  group_ = launch_.group.value_or(default_group(device.traits()));
  if (group_[0] * group_[1] * group_[2] > most_items_) {
    fail("the device allows ", launch_.program.file, ".cl only ", most_items_, " work-items in a group");
  }
  const auto is_pointer = [](const Argument& argument) { return std::holds_alternative<Pointer>(argument); };
  const size_t count = launch_.arguments.size() + std::ranges::count_if(launch_.arguments, is_pointer);
  if (count > device.traits().most_arguments) {
    fail(launch_.program.file, ".cl needs ", count, " arguments, and the device allows ",
         device.traits().most_arguments);
  }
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

std::vector<Grid> Dispatch::groups() const {
  std::set<Grid> groups{group_};
  for (size_t items = 32; items <= 256 && !launch_.group; items *= 2) {
    for (size_t x = 1; x <= std::min(items, std::bit_ceil(launch_.items[0])); x *= 4) groups.insert(group_of(items, x));
  }
  return {groups.begin(), groups.end()};
}

void Dispatch::set_group(const Grid& group) {
  if (!launch_.group && std::ranges::all_of(group, std::has_single_bit<size_t>) &&
      group == group_of(group[0] * group[1] * group[2], group[0])) {
    group_ = group;
  }
}

void Dispatch::bind(std::span<const Location> locations) {
  cl_uint index = 0;
  const auto set_bytes = [&](size_t bytes, const void* value) {
    check(clSetKernelArg(kernel_.get(), index++, bytes, value), "set a kernel's argument");
  };
  const auto set = [&]<class T>(const T& value) { set_bytes(sizeof(T), &value); };
  for (const Argument& argument : launch_.arguments) {
    if (const auto* pointer = std::get_if<Pointer>(&argument)) {
      const auto [buffer, offset, bytes] = locations[pointer->block];
      narrow(static_cast<int64_t>(offset + bytes) / pointer->element_bytes);
      set(buffer);
      set(narrow(static_cast<int64_t>(offset) / pointer->element_bytes + pointer->offset));
    } else if (const auto* local = std::get_if<LocalMemory>(&argument)) {
      set_bytes(local->bytes_of_an_item * group_[0] * group_[1] * group_[2], nullptr);
    } else {
      std::visit(set, argument);
    }
  }
  ranges_.clear();
  const auto& pair = launch_.needless_if_same;
  if (!pair || locations[pair->front()] != locations[pair->back()]) cut_into_ranges();
}

void Dispatch::cut_into_ranges() {
  // NVIDIA's GPUs have no more groups than this along dimension 1, and OpenCL has no way to ask.
  constexpr size_t kMostGroups = 65535;
  Grid grid;
  for (size_t k = 0; k < grid.size(); ++k) {
    grid[k] = round_up(static_cast<int64_t>(launch_.items[k]), static_cast<int64_t>(group_[k]));
  }
  const size_t most_rows = kMostGroups * group_[1];
  for (size_t row = 0; row < grid[1]; row += most_rows) {
    ranges_.push_back({kernel_.get(), {0, row, 0}, {grid[0], std::min(grid[1] - row, most_rows), grid[2]}, group_});
  }
}

std::vector<Event> Dispatch::enqueue(cl_command_queue queue, bool timed) const {
  std::vector<Event> events;
  for (const auto& [kernel, offset, items, group] : ranges_) {
    cl_event event = nullptr;
    check(clEnqueueNDRangeKernel(queue, kernel, 3, offset.data(), items.data(), group.data(), 0, nullptr,
                                 timed ? &event : nullptr),
          "launch a kernel");
    if (timed) events.emplace_back(event);
  }
  return events;
}

}  // namespace ferrule::opencl
