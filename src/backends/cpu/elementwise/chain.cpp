#include "backends/cpu/elementwise/chain.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "backends/cpu/elementwise/instructions.h"
#include "backends/cpu/numbers.h"
#include "base/arithmetic.h"
#include "base/memory.h"

namespace ferrule::cpu {
namespace {

constexpr size_t kMostNodes = 8;
/// Each node's result, and the floats that one node's quantised operands become.
constexpr size_t kBuffers = kMostNodes + 3;
constexpr int64_t kBufferBytes = 4096;
constexpr int64_t kShortRow = 64;
/// That many rows are whole vectors, whatever their length.
constexpr int64_t kJoinedRows = 16;

template <class Item>
bool holds(const std::vector<const Item*>& items, const Item* item) {
  return std::ranges::find(items, item) != items.end();
}

}  // namespace

std::vector<const Node*> Chain::take_followers(const Value* value, Draft& draft,
                                               FunctionRef<bool(const Value*)> may_read,
                                               FunctionRef<bool(const Value*)> may_end) {
  std::vector<const Node*> nodes;
  std::vector<const Value*> made{value};
  // The uses of what has been made that the chain has not reached yet.
  std::vector<Use> open = value->uses;
  size_t complete = 0;
  size_t input_count = 3;  // For the node that makes `value`.
  while (!open.empty() && nodes.size() + 1 < kMostNodes) {
    if (!std::ranges::all_of(open, [&](Use use) { return draft.fusion.is_free(use.node); })) break;
    const Node* next = std::ranges::min(open, {}, [&](Use use) { return draft.fusion.position(use.node); }).node;
    if (!is_chainable(*next) || next->output()->shape != value->shape) break;
    const auto is_outside = [&](const Value* input) { return !holds(made, input); };
    const auto is_unfit = [&](const Value* input) { return is_outside(input) && !may_read(input); };
    input_count += std::ranges::count_if(next->inputs, is_outside);
    if (input_count > kMostInputs || std::ranges::any_of(next->inputs, is_unfit)) break;

    nodes.push_back(next);
    made.push_back(next->output());
    std::erase_if(open, [&](Use use) { return use.node == next; });
    if (open.empty() && may_end(next->output())) complete = nodes.size();
    open.insert(open.end(), next->output()->uses.begin(), next->output()->uses.end());
  }
  nodes.resize(complete);
  for (const Node* node : nodes) draft.take(*node);
  return nodes;
}

Chain::Chain(const Kernels& kernels, std::span<const Node* const> nodes) {
  instructions_ = write_instructions(kernels.map, nodes, inputs_);
  for (const Value* input : inputs_) input_sizes_.push_back(size_of(input->type));
  assign_buffers();
}

Chain::Chain(std::vector<Instruction> instructions, std::vector<int64_t> input_sizes)
    : input_sizes_(std::move(input_sizes)), instructions_(std::move(instructions)) {
  assign_buffers();
}

Chain Chain::conversion(const Kernels& kernels, const ElementType& from, const ElementType& to) {
  Graph graph;
  const Node* cast = graph.add_node(Cast{to}, {graph.add_input({}, {from, {1}})});
  std::vector<const Value*> inputs;
  return {write_instructions(kernels.map, {&cast, 1}, inputs), {size_of(from)}};
}

void Chain::assign_buffers() {
  // Backwards, so that a result gets its buffer at its last use and gives it up where it is made.
  constexpr size_t kNone = kBuffers;
  for (Instruction& instruction : instructions_) instruction.buffer = kNone;
  uint32_t in_use = 0;
  int64_t widest = 1;
  for (size_t k = instructions_.size(); k-- > 0;) {
    for (const Slot slot : instructions_[k].operands) {
      if (slot < kMostInputs) continue;
      Instruction& maker = instructions_[slot - kMostInputs];
      if (maker.buffer != kNone) continue;
      maker.buffer = std::countr_one(in_use);
      in_use |= 1U << maker.buffer;
      widest = std::max(widest, maker.size);
    }
    in_use &= ~(1U << instructions_[k].buffer);
  }
  tile_elements_ = kBufferBytes / widest;
}

void Chain::run(const MapInput* inputs, Target out, int64_t rows, int64_t columns) const {
  const size_t count = input_sizes_.size();
  const int64_t out_size = instructions_.back().size;
  if (columns < kShortRow && rows >= 4 * kJoinedRows && run_joined(inputs, out, rows, columns)) return;
  if (columns * out_size < kShortRow && columns > 1 && rows >= 4 * kJoinedRows &&
      run_spread(inputs, out, rows, columns))
    return;
  bool is_one_run = rows > 1 && out.stride == columns * out_size;
  for (size_t k = 0; k < count && is_one_run; ++k) {
    is_one_run = inputs[k].stride == (inputs[k].repeats ? 0 : columns * input_sizes_[k]);
  }
  if (is_one_run) columns *= std::exchange(rows, 1);
  if (instructions_.size() == 1 || rows * columns <= tile_elements_) return run_tile(inputs, out, rows, columns);

  const int64_t tile_columns = std::min(columns, tile_elements_);
  const int64_t tile_rows = tile_elements_ / tile_columns;
  std::array<MapInput, kMostInputs> moved;
  for (int64_t row = 0; row < rows; row += tile_rows) {
    for (int64_t column = 0; column < columns; column += tile_columns) {
      for (size_t k = 0; k < count; ++k) {
        moved[k] = inputs[k];
        moved[k].data += row * inputs[k].stride + (inputs[k].repeats ? 0 : column * input_sizes_[k]);
      }
      run_tile(moved.data(), {out.data + row * out.stride + column * out_size, out.stride},
               std::min(tile_rows, rows - row), std::min(tile_columns, columns - column));
    }
  }
}

bool Chain::run_joined(const MapInput* inputs, Target out, int64_t rows, int64_t columns) const {
  constexpr size_t kMostCopies = 4;
  const size_t count = input_sizes_.size();
  const auto is_shared_row = [&](size_t k) { return inputs[k].stride == 0 && !inputs[k].repeats; };
  size_t copy_count = 0;
  for (size_t k = 0; k < count; ++k) {
    const bool follows_on = inputs[k].stride == (inputs[k].repeats ? 0 : columns * input_sizes_[k]);
    if (is_shared_row(k) ? input_sizes_[k] > 4 || ++copy_count > kMostCopies : !follows_on) return false;
  }
  if (copy_count == 0 || out.stride != columns * instructions_.back().size) return false;

  const int64_t joined = kJoinedRows * ceil_div(kJoinedRows, columns);
  alignas(kAlignment) std::array<std::array<std::byte, kJoinedRows * kShortRow * 4>, kMostCopies> copies;
  std::array<MapInput, kMostInputs> wide;
  for (size_t k = 0; k < count; ++k) {
    wide[k] = {inputs[k].data, inputs[k].stride * joined, inputs[k].repeats};
    if (!is_shared_row(k)) continue;
    std::byte* copy = copies[--copy_count].data();
    const int64_t bytes = columns * input_sizes_[k];
    std::memcpy(copy, inputs[k].data, bytes);
    for (int64_t done = bytes; done < joined * bytes; done *= 2) {
      std::memcpy(copy + done, copy, std::min(done, joined * bytes - done));
    }
    wide[k].data = copy;
  }
  const int64_t whole = rows / joined;
  if (whole > 0) run(wide.data(), {out.data, out.stride * joined}, whole, columns * joined);
  if (rows == whole * joined) return true;
  for (size_t k = 0; k < count; ++k) wide[k].data += whole * wide[k].stride;
  run(wide.data(), {out.data + whole * joined * out.stride, 0}, 1, (rows - whole * joined) * columns);
  return true;
}

bool Chain::run_spread(const MapInput* inputs, Target out, int64_t rows, int64_t columns) const {
  const size_t count = input_sizes_.size();
  const auto varies_by_row = [](const MapInput& input) { return input.repeats && input.stride != 0; };
  if (std::count_if(inputs, inputs + count, varies_by_row) != 1) return false;
  const size_t which = std::find_if(inputs, inputs + count, varies_by_row) - inputs;
  const int64_t size = input_sizes_[which];
  const int64_t row_bytes = columns * size;
  // Times an element, this repeats it through 8 bytes.
  const uint64_t ones = UINT64_MAX / (UINT64_MAX >> (64 - 8 * size));
  alignas(kAlignment) std::array<std::byte, kBufferBytes + 16> spread;
  std::array<MapInput, kMostInputs> moved;
  for (int64_t first = 0, at_once = kBufferBytes / row_bytes; first < rows; first += at_once) {
    const int64_t own_rows = std::min(at_once, rows - first);
    for (size_t k = 0; k < count; ++k)
      moved[k] = {inputs[k].data + first * inputs[k].stride, inputs[k].stride, inputs[k].repeats};
    const auto fill = [&, from = moved[which]](auto element) {
      for (int64_t r = 0; r < own_rows; ++r) {
        std::memcpy(&element, from.data + r * from.stride, sizeof element);
        const std::array<uint64_t, 2> copies{element * ones, element * ones};
        for (int64_t at = 0; at < row_bytes; at += 16) std::memcpy(&spread[r * row_bytes + at], copies.data(), 16);
      }
    };
    size == 1 ? fill(uint8_t{}) : size == 2 ? fill(uint16_t{}) : size == 4 ? fill(uint32_t{}) : fill(uint64_t{});
    moved[which] = {spread.data(), row_bytes, false};
    run(moved.data(), {out.data + first * out.stride, out.stride}, own_rows, columns);
  }
  return true;
}

void Chain::run_tile(const MapInput* inputs, Target out, int64_t rows, int64_t columns) const {
  alignas(kAlignment) std::array<std::array<std::byte, kBufferBytes>, kBuffers> buffers;
  std::array<MapInput, kMostNodes * 5> results;
  for (size_t k = 0; k < instructions_.size(); ++k) {
    const Instruction& instruction = instructions_[k];
    const bool is_last = k + 1 == instructions_.size();
    Map map{rows, columns, {}, out, &instruction.constants};
    bool all_repeat = true;
    for (size_t i = 0; i < instruction.operands.size(); ++i) {
      const Slot slot = instruction.operands[i];
      map.in[i] = slot < kMostInputs ? inputs[slot] : results[slot - kMostInputs];
      all_repeat &= map.in[i].repeats;
    }
    if (!is_last) {
      // Converting an operand that repeats gives one that repeats.
      if (all_repeat) map.columns = 1;
      map.out = {buffers[instruction.buffer].data(), map.columns * instruction.size};
      results[k] = {map.out.data, map.out.stride, all_repeat};
    }
    instruction.kernel(map);
  }
}

}  // namespace ferrule::cpu
