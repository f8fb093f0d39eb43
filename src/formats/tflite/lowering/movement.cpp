#include "ferrule/ops/movement.h"

#include "formats/tflite/lowering/list_update.h"

// Transposing, joining, repeating and padding.
namespace ferrule::tflite {
namespace {

void lower_transpose(Lowering& op) {
  Value* x = op.any_input(0);
  Ints order = resolve_axes(op.constant_integers(1, "the order"), op.rank(0));
  if (op.input_record(0).is_complex) order.push_back(std::ssize(order));
  require(order.size() == x->rank(), order, " is not an order of ", x->rank(), " axes");
  op.set_output_bits(transpose(op.graph, x, order));
}

void lower_concatenation(Lowering& op) {
  enum { kAxis, kActivation };
  const FlatTable options = op.options(Options::Concatenation);
  const int64_t axis = resolve_axis(options.integer(kAxis), op.rank(0));
  Values parts;
  for (size_t k = 0; k < op.input_count(); ++k) parts.push_back(op.any_input(k));
  Value* y = axis == 0 ? as_list_update(op) : nullptr;
  if (!y) y = op.compute(Concat{axis}, parts);
  op.set_output(activate(op.graph, y, activation_at(options, kActivation)));
}

void lower_pack(Lowering& op) {
  enum { kCount, kAxis };
  const int64_t axis = resolve_axis(op.options(Options::Pack).integer(kAxis), op.rank(0) + 1);
  Values parts;
  for (size_t k = 0; k < op.input_count(); ++k) parts.push_back(unsqueeze(op.graph, op.any_input(k), {axis}));
  op.set_output(op.compute(Concat{axis}, parts));
}

void lower_tile(Lowering& op) { op.set_output_bits(op.graph.add(Tile{}, {op.input(0), op.sizes_input(1)})); }

void pad(Lowering& op, PadMode mode, Value* fill) {
  const auto rank = static_cast<int64_t>(op.rank(0));
  op.set_output_bits(op.term(0).then(Pad{iota(0, rank), mode}, {op.widths_input(1, rank), fill}));
}

void lower_pad(Lowering& op) { pad(op, PadMode::Constant, op.optional_input(2)); }

void lower_mirror_pad(Lowering& op) {
  enum { kMode };
  const int mode = op.options(Options::MirrorPad).get<uint8_t>(kMode);
  require(mode <= 1, "the mode ", mode, " is unknown");
  pad(op, mode == 0 ? PadMode::Reflect : PadMode::Symmetric, nullptr);
}

constexpr OperatorRule kRules[] = {
    {"TRANSPOSE", lower_transpose},
    {"CONCATENATION", lower_concatenation},
    {"PACK", lower_pack},
    {"TILE", lower_tile},
    {"PAD", lower_pad},
    {"PADV2", lower_pad},
    {"MIRROR_PAD", lower_mirror_pad},
};

}  // namespace

OperatorRules movement_rules() { return kRules; }

}  // namespace ferrule::tflite
