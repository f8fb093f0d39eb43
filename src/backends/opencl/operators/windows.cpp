#include <algorithm>

#include "ferrule/ops/pooling.h"
#include "operators/operators.h"

namespace ferrule::opencl {
namespace {

/// So that no position overflows 32 bits.
bool are_modest(const Ints& numbers) {
  return std::ranges::all_of(numbers, [](int64_t number) { return number < 1 << 14; });
}

}  // namespace

Window2d Window2d::of(const Node& node) {
  const std::vector<backend::Slide> slides = backend::slides(node);
  return {slides.size() == 2 ? slides[0] : backend::Slide(), slides.back()};
}

Int8 Window2d::argument(const backend::Slide& slide) {
  narrow(slide.kernel * slide.dilation + slide.input + slide.output);
  return {narrow(slide.input),    narrow(slide.output),    narrow(slide.kernel), narrow(slide.stride),
          narrow(slide.dilation), narrow(slide.pad_begin), narrow(slide.pad_end)};
}

std::string window_refusal(const Node& node, const Window& window) {
  if (node.output().shape.size() > 4) return "its windows have one or two spatial axes";
  const std::array lists{&window.strides, &window.dilations, &window.pads_begin, &window.pads_end};
  return std::ranges::all_of(lists, [](const Ints* list) { return are_modest(*list); }) ? "" : "the window is too wide";
}

std::string pool_refusal(const Node& node) {
  const Pool& pool = *node.as<Pool>();
  const ElementType& type = node.input(0)->type;
  if (!is_real(type) && bit_width(type.data_type()) > 16) return text("it pools no plain ", name_of(type.data_type()));
  return are_modest(pool.kernel) ? window_refusal(node, pool.window) : "the window is too wide";
}

void write_pool(CommandWriter& commands, const Node& node, const Epilogue& epilogue) {
  const Pool& pool = *node.as<Pool>();
  const auto [down, across] = Window2d::of(node);
  const Shape& shape = node.output().shape;
  const Frame frame = Frame::of(shape);
  const int64_t pixels = product(shape, 0, frame.split);
  commands.add(Launch("pool")
                   .define("AVERAGE", pool.kind == PoolKind::Average)
                   .input("x", commands.place(*node.input(0)), frame)
                   .output(epilogue, frame)
                   .with(Window2d::argument(down), Window2d::argument(across), pixels, shape.back(), pool.count_padding)
                   .over(ceil_div(shape.back(), 4), pixels));
}

}  // namespace ferrule::opencl
