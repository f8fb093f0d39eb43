#include <algorithm>

#include "formats/compositions.h"
#include "formats/tflite/lowering/window.h"
#include "ops/convolution.h"
#include "ops/movement.h"
#include "ops/reshaping.h"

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

/// Input 1: a size for each spatial axis.
Ints block_shape(const Lowering& op) {
  Ints block = op.constant_integers(1, "the block's shape");
  require(!block.empty() && block.size() < op.rank(0) && std::ranges::min(block) > 0, "blocks of shape ", block,
          " do not suit shape ", op.input(0)->shape);
  return block;
}

/// From [block..., batch, spatial..., rest...] to the batch, each spatial axis followed by its block's, and the rest.
Ints interleaving_order(int64_t spatial_rank, size_t rank) {
  Ints order{spatial_rank};
  for (int64_t axis = 0; axis < spatial_rank; ++axis) order.insert(order.end(), {spatial_rank + 1 + axis, axis});
  while (order.size() < rank) order.push_back(std::ssize(order));
  return order;
}

/// Pads the spatial axes, or with negative widths crops them.
Term padded(Term x, int64_t spatial_rank, Term widths) { return x.then(Pad{iota(1, 1 + spatial_rank)}, {widths}); }

void lower_space_to_batch(Lowering& op) {
  const Ints block = block_shape(op);
  const int64_t spatial_rank = std::ssize(block);
  Term x = padded(op.term(0), spatial_rank, op.widths_input(2, spatial_rank));
  for (int64_t axis = spatial_rank; axis > 0; --axis) x = x.unflatten(axis, {-1, block[axis - 1]});
  x = x.transpose(inverse_permutation(interleaving_order(spatial_rank, x.rank())));
  op.set_output_bits(x.flatten(0, spatial_rank + 1));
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
  const int64_t spatial_rank = std::ssize(block);
  const Term crops = op.widths_input(2, spatial_rank);
  if (Value* y = as_dilated_convolution(op, block, crops)) return op.set_output_bits(y);

  Ints batch_axes = block;
  batch_axes.push_back(-1);
  Term x = op.term(0).unflatten(0, batch_axes);
  x = x.transpose(interleaving_order(spatial_rank, x.rank()));
  for (int64_t axis = 1; axis <= spatial_rank; ++axis) x = x.flatten(axis, axis + 2);
  op.set_output_bits(padded(x, spatial_rank, crops * -1.0));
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
