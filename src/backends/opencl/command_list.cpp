#include "command_list.h"

namespace ferrule::opencl {

CommandWriter::CommandWriter(const Device& device, const Constants& constants, const Subgraph& sized)
    : device_(device), constants_(constants), sized_(sized), places_(sized.values.size()) {
  for (size_t k = 0; k < sized.inputs.size(); ++k) settle(*sized.inputs[k], port(k, *sized.inputs[k]));
}

Place CommandWriter::add_block(Block block, const Tensor& view, bool padded) {
  narrow(view.size());
  commands_.blocks.push_back(std::move(block));
  return {commands_.blocks.size() - 1, view, padded};
}

Place CommandWriter::place(const Value& value) {
  if (!is_placed(value)) settle(value, constant(constants_.uploaded(value)));
  return places_[value.id];
}

Place CommandWriter::port(size_t position, const Value& value) {
  const Tensor view(value.type, value.shape, nullptr);
  return add_block({.bytes = view.byte_size(), .port = position}, view);
}

Place CommandWriter::constant(const Constant& constant) {
  return add_block({.bytes = constant.view.byte_size(), .constant = constant.buffer}, constant.view, true);
}

Place CommandWriter::input_or(const Node& node, size_t index, DataType type, double absent) {
  return node.input(index) ? place(*node.input(index)) : number(type, absent);
}

Place CommandWriter::number(DataType type, double value) {
  Place& known = numbers_[{type, value}];
  if (!known) known = constant(upload(device_, Tensor(DataType::Float64, {}, &value), type));
  return known;
}

Place CommandWriter::through_image(const Place& place, const Buffer& image) {
  Place texels = add_block({.bytes = commands_.blocks[place.block].bytes, .constant = image}, place.view, true);
  texels.is_image = true;
  return texels;
}

Pointer CommandWriter::faults() {
  const Tensor flags(DataType::Int32, {kFaultCount}, nullptr);
  if (!faults_) faults_ = add_block({.bytes = flags.byte_size(), .holds_faults = true}, flags);
  return {faults_.block, 0, sizeof(int32_t)};
}

Place CommandWriter::temporary(const ElementType& type, const Shape& shape) {
  const Tensor view(type, shape, nullptr);
  return add_block({view.byte_size()}, view);
}

Place CommandWriter::padded_temporary(const ElementType& type, const Shape& shape) {
  Shape wider = shape;
  wider.back() = round_up(shape.back(), 4);
  const Place whole = temporary(type, wider);
  return {whole.block, whole.view.slice(shape.size() - 1, 0, shape.back()), true};
}

void CommandWriter::add(Launch launch, double flops) {
  launch.step = {.nodes = nodes_, .flops = flops};
  commands_.launches.push_back(std::move(launch));
}

void CommandWriter::map(const Place& from, const Epilogue& epilogue, const Frame& frame) {
  const Reading reading = from.type() == epilogue.type ? Reading::Stored : Reading::Real;
  const int64_t columns = product(from.shape(), frame.split, from.view.rank());
  const int64_t rows = product(from.shape(), 0, frame.split);
  add(Launch("map")
          .input("x", from, frame, reading)
          .output(epilogue, frame, reading)
          .with(rows, columns)
          .over(ceil_div(columns, 4), rows));
}

void CommandWriter::copy(const Place& from, const Place& to) {
  const auto walk = [](const Place& place) { return runs_of(place.view, 0, place.view.rank()); };
  if (from.block == to.block && from.view.offset() == to.view.offset() && walk(from) == walk(to)) return;
  map(from, Epilogue::store(to), to.padded ? Frame::of(to.shape()) : Frame());
}

void CommandWriter::copy_unless_same(const Place& from, const Place& to) {
  const size_t before = commands_.launches.size();
  copy(from, to);
  const bool lie_alike = from.view.offset() == to.view.offset() && from.view.strides() == to.view.strides();
  if (lie_alike && commands_.launches.size() > before)
    commands_.launches.back().needless_if_same = {from.block, to.block};
}

Place CommandWriter::dense(const Place& from) {
  Place to = temporary(from.type(), from.shape());
  copy(from, to);
  return to;
}

}  // namespace ferrule::opencl
