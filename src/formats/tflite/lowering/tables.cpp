#include "formats/tflite/lowering.h"
#include "graph/evaluate.h"
#include "ops/lookup.h"

// Hash tables. One is filled once, with constants, so each search is built for its contents.
namespace ferrule::tflite {
namespace {

void lower_hashtable(Lowering& op) {
  enum { kId };
  op.scope.bind(op.output_tensor(0), {.variable = text("table ", op.options(Options::Hashtable).integer(kId))});
}

const std::string& name_of_table(const Lowering& op) { return op.scope.binding(op.input_tensor(0)).variable; }

const std::pair<Tensor, Tensor>& table_of(const Lowering& op) {
  const auto found = op.scope.import.tables.find(name_of_table(op));
  require(found != op.scope.import.tables.end(), "the table is read before it is filled");
  return found->second;
}

/// Only the first counts, as in LiteRT.
void lower_import(Lowering& op) {
  const auto contents = [&](size_t index) {
    const TensorRecord& record = op.input_record(index);
    const bool is_stored = record.type == DataType::String && !op.writer(index) && !record.data.empty();
    return is_stored ? op.scope.constant(op.input_tensor(index))
                     : require_constant(op.input(index), "a table's contents");
  };
  op.scope.import.tables.try_emplace(name_of_table(op), contents(1), contents(2));
}

void lower_find(Lowering& op) {
  const auto& [keys, values] = table_of(op);
  op.set_output(look_up(keys, values, op.term(1), op.term(2).reshape(Ints{-1}).slice(0, 0, 1).squeeze({0})));
}

void lower_size(Lowering& op) { op.set_output(int_vector(op.graph, {table_of(op).first.size()})); }

/// The rows for some keys, or zeros; and which keys were found.
void lower_lookup(Lowering& op) {
  const Term positions = positions_among(require_constant(op.input(1), "the keys"), op.term(0));
  const Term is_missing = positions.binary(BinaryKind::Less, 0);
  const Term rows = op.stored_input(2).gather(0, positions);
  op.set_output_bits(is_missing.with_trailing_axes(rows.rank()).select(rows.scalar(0), rows));
  op.set_output(is_missing.unary(UnaryKind::Not), 1);
}

constexpr OperatorRule kRules[] = {
    {"HASHTABLE", lower_hashtable},     {"HASHTABLE_IMPORT", lower_import, "the contents are constants"},
    {"HASHTABLE_FIND", lower_find},     {"HASHTABLE_SIZE", lower_size},
    {"HASHTABLE_LOOKUP", lower_lookup},
};

}  // namespace

OperatorRules table_rules() { return kRules; }

}  // namespace ferrule::tflite
