#include "formats/tflite/lowering/list_update.h"

#include <algorithm>

#include "ferrule/ops/indexing.h"
#include "graph/evaluate.h"

namespace ferrule::tflite {
namespace {

/// The operator that wrote an input, if it has this name and that many inputs.
std::optional<Lowering> writer_named(const Lowering& op, size_t index, std::string_view name, size_t inputs) {
  const std::optional<Lowering> writer = op.writer(index);
  return writer && writer->record.name == name && writer->input_count() == inputs ? writer : std::nullopt;
}

bool holds_only(const Lowering& op, size_t index, int64_t number) {
  const Tensor data = fold(op.input(index));
  return data && std::ranges::count(integers(data), number) == data.size();
}

/// For an input that is the vector [n, rest, rest, ...]: the RESHAPE that makes a vector of the scalar n.
std::optional<Lowering> first_entry(const Lowering& op, size_t index, int64_t rest) {
  const std::optional<Lowering> vector = writer_named(op, index, "CONCATENATION", 2);
  if (!vector || !holds_only(*vector, 1, rest)) return std::nullopt;
  const std::optional<Lowering> entry = writer_named(*vector, 0, "RESHAPE", 2);
  return entry && entry->rank(0) == 0 ? entry : std::nullopt;
}

}  // namespace

Value* as_list_update(const Lowering& concatenation) {
  if (concatenation.input_count() != 3) return nullptr;
  const std::optional<Lowering> head = writer_named(concatenation, 0, "SLICE", 3);
  const std::optional<Lowering> tail = writer_named(concatenation, 2, "SLICE", 3);
  if (!head || !tail || head->input_tensor(0) != tail->input_tensor(0)) return nullptr;

  const std::optional<Lowering> head_length = first_entry(*head, 2, -1);
  const std::optional<Lowering> tail_start = first_entry(*tail, 1, 0);
  if (!head_length || !tail_start || !holds_only(*head, 1, 0) || !holds_only(*tail, 2, -1)) return nullptr;
  const Term index = head_length->term(0);
  const Value* next = tail_start->input(0);
  const auto* sum = produced_by<Binary>(next);
  if (!sum || sum->kind != BinaryKind::Add || next->producer->input(0) != index) return nullptr;
  if (known_integer(next->producer->input(1)) != 1) return nullptr;

  const Term list(concatenation.graph, head->any_input(0));
  const Term item(concatenation.graph, concatenation.any_input(1));
  const ElementType& type = concatenation.output_type();
  if (item.rank() == 0 || item.dim(0) != 1 || item.type() != type || list.type() != type) return nullptr;
  return list.then(ScatterNd{}, {index.reshape({1, 1}), item});
}

}  // namespace ferrule::tflite
