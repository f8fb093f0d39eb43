#include "ferrule/ops/movement.h"
#include "ferrule/ops/reshaping.h"
#include "formats/tflite/lowering/window.h"
#include "ops/convolution.h"

// Operators that move blocks of pixels to and from the channels or the batch.
namespace ferrule::tflite {
namespace {

template <Term (*Move)(Term, int64_t), Options Table>
void lower_depth_move(Lowering& op) {
  enum { kBlockSize };
  const int64_t block = op.options(Table).integer(kBlockSize);
  require(block > 0, "the block size ", block, " is not positive");
  op.set_output_bits(Move({op.graph, image_input(op, 0)}, block));
}

Ints block_shape(const Lowering& op) { return op.constant_integers(1, "the block's shape"); }

void lower_space_to_batch(Lowering& op) {
  const Ints block = block_shape(op);
  op.set_output_bits(space_to_batch(op.term(0), block, op.widths_input(2, std::ssize(block))));
}

/// The operator that wrote input 0; if that is a `skipped`, the one before it.
std::optional<Lowering> writer_before(const Lowering& op, std::string_view skipped) {
  const std::optional<Lowering> writer = op.writer(0);
  return writer && writer->record.name == skipped ? writer->writer(0) : writer;
}

/// If that operator makes `value`, steps back to its input.
template <class Descriptor>
const Descriptor* step_back(const Value*& value) {
  const auto* descriptor = produced_by<Descriptor>(value);
  if (descriptor) value = value->producer->input(0);
  return descriptor;
}

/// TensorFlow spells a dilated convolution as a plain one between SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND; along one
/// axis, it also adds a second around it. Given the last operator, this gives the result in one step; null if
/// those before it are anything else.
Value* as_dilated_convolution(const Lowering& op, const Ints& block, Term crops) {
  const std::optional<Lowering> middle = writer_before(op, "SQUEEZE");
  if (!middle || !middle->record.name.ends_with("CONV_2D")) return nullptr;
  const std::optional<Lowering> head = writer_before(*middle, "EXPAND_DIMS");
  if (!head || head->record.name != "SPACE_TO_BATCH_ND" || block_shape(*head) != block) return nullptr;

  const Value* value = op.input(0);
  const auto* dropped = step_back<Squeeze>(value);
  const auto* activation = step_back<Unary>(value);
  const Value* sums = value;
  const auto* plain = step_back<Conv>(value);
  const auto* added = step_back<Unsqueeze>(value);
  if (!plain || plain->window != window_of(false, {1, 1}, {1, 1})) return nullptr;
  if (value != op.scope.value(head->output_tensor(0)) || value->type != head->input(0)->type) return nullptr;
  const Ints extra_axes = added ? added->axes : Ints();
  if (extra_axes != (dropped ? dropped->axes : Ints()) || block.size() + extra_axes.size() != 2) return nullptr;
  Ints dilations = block;
  if (added) {
    if (extra_axes[0] != 1 && extra_axes[0] != 2) return nullptr;
    dilations.insert(dilations.begin() + extra_axes[0] - 1, 1);
  }

  // With a stride of 1, to crop the output is to crop the input.
  const Term widths = head->widths_input(2, std::ssize(block)) - crops;
  Values inputs = sums->producer->inputs;
  inputs[0] = head->term(0).unsqueeze(extra_axes).then(Pad{added ? Ints{3 - extra_axes[0]} : Ints{1, 2}}, {widths});
  Value* y = op.graph.add(Conv{window_of(false, {1, 1}, dilations), plain->groups}, inputs, sums->type);
  return squeeze(op.graph, activation ? op.graph.add(*activation, {y}) : y, extra_axes);
}

void lower_batch_to_space(Lowering& op) {
  const Ints block = block_shape(op);
  const Term crops = op.widths_input(2, std::ssize(block));
  Value* dilated = as_dilated_convolution(op, block, crops);
  op.set_output_bits(dilated ? dilated : batch_to_space(op.term(0), block, crops));
}

constexpr OperatorRule kRules[] = {
    {"SPACE_TO_DEPTH", lower_depth_move<space_to_depth, Options::SpaceToDepth>},
    {"DEPTH_TO_SPACE", lower_depth_move<depth_to_space, Options::DepthToSpace>},
    {"SPACE_TO_BATCH_ND", lower_space_to_batch},
    {"BATCH_TO_SPACE_ND", lower_batch_to_space, "round a convolution, the pair becomes a dilated one"},
};

}  // namespace

OperatorRules blocks_rules() { return kRules; }

}  // namespace ferrule::tflite
