// Trials of attention, and of the KV cache that it reads.

#include "conformance/cases.h"
#include "ferrule/ops.h"

namespace ferrule::cli {
namespace {

constexpr DataType kFloat = DataType::Float32;

/// For each entry of the batch, or one for all.
Term counts(Trial& trial, int64_t batch, int64_t lowest, int64_t highest) {
  Ints numbers(trial.one_of<int64_t>({1, batch}));
  for (int64_t& number : numbers) number = trial.between(lowest, highest);
  return trial.builder.integers(numbers);
}

}  // namespace

void attention(Trial& trial) {
  using enum Attention::Input;
  const Shape keys{trial.between(1, 2), trial.between(1, 2), trial.between(1, trial.chance(3) ? 90 : 21),
                   trial.channels()};
  const Shape queries{keys[0], keys[1] * trial.between(1, 3), trial.chance(3) ? 1 : trial.between(1, 21), keys[3]};
  const Shape scores{keys[0], queries[1], queries[2], keys[2]};
  const auto mask = [&](DataType type) {
    Shape shape = scores;
    for (int64_t& size : shape) size = trial.chance(3) ? 1 : size;
    return trial.input(type, shape);
  };
  const DataType cached = trial.chance(3) ? DataType::Float16 : kFloat;
  std::vector<Term> inputs(kInputCount);
  inputs[kQueries] = trial.strided_input(kFloat, queries);
  inputs[kKeys] = trial.strided_input(cached, keys);
  inputs[kValues] = trial.input(cached, {keys[0], keys[1], keys[2], trial.channels(trial.chance(8) ? 300 : 20)});
  if (trial.chance(3)) inputs[kBias] = mask(kFloat);
  if (trial.chance(3)) inputs[kVisible] = mask(DataType::Bool);
  if (trial.chance(3)) inputs[kLengths] = counts(trial, keys[0], 0, keys[2]);
  if (trial.chance(4)) inputs[kPositions] = counts(trial, keys[0], -2, keys[2]);
  if (trial.chance(4)) inputs[kSinks] = trial.constant(kFloat, {trial.one_of<int64_t>({1, queries[1]})});
  Attention op{.scale = 0.5F, .causal = trial.chance(), .zero_masked_rows = trial.chance()};
  if (trial.chance(3)) op.left_window = trial.between(0, 9);
  if (trial.chance(5)) op.right_window = trial.between(0, 9);
  if (trial.chance(4)) op.hidden_score = trial.one_of({-3.0F, -1e30F});
  if (trial.chance(5)) op.softcap = 1.5F;
  op.zero_nan_weights = trial.chance(5);
  trial.keep(trial.add(op, inputs));
}

void cache_update(Trial& trial) {
  const DataType type = trial.one_of({kFloat, DataType::Float16, DataType::Int8});
  const Shape rows{trial.between(1, 2), trial.between(1, 3), trial.between(1, 4), trial.channels()};
  const bool grows = trial.chance(3);
  const int64_t room = rows[2] + trial.between(0, 5);
  const Term cache = trial.input(type, {rows[0], rows[1], grows ? trial.between(0, room) : room, rows[3]});
  const Term update = trial.strided_input(type == DataType::Int8 ? type : kFloat, rows);
  trial.keep(trial.add(UpdateCache{}, {cache, update, counts(trial, rows[0], 0, room - rows[2]),
                                       grows ? trial.builder.integers({room}) : Term()}));
}

}  // namespace ferrule::cli
