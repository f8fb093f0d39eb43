#include "backends/cpu/kernels/recurrent.h"

#include "backends/cpu/kernels/family.h"
#include "simd/functions.h"

// A small cell is bound by the latency from one state to the next. So each vector of units goes through all its gates
// in registers, and states are stored as whole vectors, which the next loads can take without waiting for the cache.
namespace ferrule::cpu::FERRULE_ISA {
namespace {

[[gnu::noinline]] Floats call_kernel(const Activation& activation, Floats x) {
  auto* bytes = reinterpret_cast<std::byte*>(&x);
  activation.kernel({1, kLanes, {{bytes, 0, false}}, {bytes, 0}, activation.constants});
  return x;
}

FERRULE_INLINE Floats activate(const Activation& activation, Floats x) {
  if (activation.kind == Activation::Kind::Sigmoid) return sigmoid(x);
  return activation.kind == Activation::Kind::Tanh ? tanh(x) : call_kernel(activation, x);
}

FERRULE_INLINE Floats clipped(Floats x, float bound) {
  return bound == kInfinity ? x : clamp(x, splat(-bound), splat(bound));
}

FERRULE_INLINE Floats rounded(Floats x, const Rounding& rounding) {
  if (rounding.scale == 0) return x;
  const Floats steps = clamp(round(x / rounding.scale), splat(rounding.lowest), splat(rounding.highest));
  return steps >= -kInfinity ? steps * rounding.scale : Floats{};
}

/// One vector of a row's units.
struct Units {
  const Cell& cell;
  const CellRow& row;
  int64_t first;
  Part lanes;

  FERRULE_INLINE Floats read(const float* gates, int gate = 0) const {
    const float* from = gates + gate * cell.units + first;
    return lanes.count == kLanes ? load(from) : load(from, lanes);
  }
  FERRULE_INLINE void write(float* gates, int gate, Floats value) const {
    float* to = gates + gate * cell.units + first;
    if (lanes.count == kLanes) {
      store(to, value);
    } else {
      store(to, value, lanes);
    }
  }
  FERRULE_INLINE Floats total(int gate) const { return read(row.inputs, gate) + read(row.sums, gate); }
  FERRULE_INLINE Floats open(const Activation& activation, Floats x) const {
    return activate(activation, clipped(x, cell.clip));
  }
  FERRULE_INLINE void set_hidden(Floats value) const {
    value = rounded(value, cell.hidden_rounding);
    store(row.hidden + first, value);
    write(row.out, 0, value);
  }
};

template <class Visit>
FERRULE_INLINE void for_each_units(const Cell& cell, const CellRow& row, int64_t count, Visit visit) {
  for (int64_t first = 0; first < count; first += kLanes) {
    visit(Units{cell, row, first, {static_cast<int>(least(kLanes, count - first))}});
  }
}

void keep_sums(const Cell& cell, const CellRow& row, int64_t count) {
  for_each_units(cell, row, count, [&](const Units& units) { units.set_hidden(units.read(row.sums)); });
}

void rnn(const Cell& cell, const CellRow& row) {
  for_each_units(cell, row, cell.units,
                 [&](const Units& units) { units.set_hidden(units.open(cell.candidate, units.total(0))); });
}

enum GruGate : int { kUpdate, kReset, kFresh };

void gru_reset(const Cell& cell, const CellRow& row) {
  for_each_units(cell, row, cell.units, [&](const Units& units) {
    store(row.operand + units.first, units.open(cell.gate, units.total(kReset)) * load(row.hidden + units.first));
  });
}

void gru(const Cell& cell, const CellRow& row) {
  for_each_units(cell, row, cell.units, [&](const Units& units) {
    const Floats reset = cell.reset_after_product ? units.open(cell.gate, units.total(kReset)) : splat(1.0F);
    const Floats update = units.open(cell.gate, units.total(kUpdate));
    const Floats fresh =
        units.open(cell.candidate, fma(reset, units.read(row.sums, kFresh), units.read(row.inputs, kFresh)));
    units.set_hidden(fma(1 - update, fresh, update * load(row.hidden + units.first)));
  });
}

enum LstmGate : int { kInput, kOutput, kForget, kCandidate };

FERRULE_INLINE Floats with_peephole(const Units& units, LstmGate gate) {
  const Floats total = units.total(gate);
  if (!units.cell.peepholes || gate == kCandidate) return total;
  return fma(units.read(units.cell.peepholes, gate), load(units.row.cell + units.first), total);
}

/// Leaves the argument of the gate's activation in its sums.
void normalize_gate(const Cell& cell, const CellRow& row, LstmGate gate) {
  for_each_units(cell, row, cell.units,
                 [&](const Units& units) { units.write(row.sums, gate, with_peephole(units, gate)); });
  const int64_t first = gate * cell.units;
  auto* sums = reinterpret_cast<std::byte*>(row.sums + first);
  cell.normalize({{sums},
                  1,
                  cell.units,
                  cell.norm_scale + first,
                  cell.norm_bias ? cell.norm_bias + first : nullptr,
                  cell.norm_epsilon,
                  true,
                  {sums}});
}

FERRULE_INLINE Floats open_gate(const Units& units, LstmGate gate) {
  const Cell& cell = units.cell;
  return units.open(gate == kCandidate ? cell.candidate : cell.gate,
                    cell.norm_scale ? units.read(units.row.sums, gate) : with_peephole(units, gate));
}

void advance_lstm(const Cell& cell, const CellRow& row, bool projects) {
  if (cell.norm_scale) {
    normalize_gate(cell, row, kInput);
    normalize_gate(cell, row, kForget);
    normalize_gate(cell, row, kCandidate);
  }
  for_each_units(cell, row, cell.units, [&](const Units& units) {
    const Floats fresh = open_gate(units, kCandidate) * open_gate(units, kInput);
    const Floats state = fma(open_gate(units, kForget), load(row.cell + units.first), fresh);
    store(row.cell + units.first, rounded(clipped(state, cell.cell_clip), cell.cell_rounding));
  });
  if (cell.norm_scale) normalize_gate(cell, row, kOutput);
  for_each_units(cell, row, cell.units, [&](const Units& units) {
    const Floats result = activate(cell.squash, load(row.cell + units.first)) * open_gate(units, kOutput);
    if (projects) {
      store(row.operand + units.first, result);
    } else {
      units.set_hidden(result);
    }
  });
}

void lstm(const Cell& cell, const CellRow& row) { advance_lstm(cell, row, false); }
void lstm_to_project(const Cell& cell, const CellRow& row) { advance_lstm(cell, row, true); }

constexpr int kMemoryVectors = kMemoryColumns / kLanes;
using MemoryRow = Floats[kMemoryVectors];

FERRULE_INLINE void load_row(MemoryRow& row, const std::byte* from, int64_t columns) {
  if (columns == kMemoryColumns) return void(__builtin_memcpy(row, from, sizeof row));
  __builtin_memset(row, 0, sizeof row);
  __builtin_memcpy(row, from, columns * 4);
}

FERRULE_INLINE void store_row(std::byte* to, const MemoryRow& row, int64_t columns) {
  if (columns == kMemoryColumns) return void(__builtin_memcpy(to, row, sizeof row));
  __builtin_memcpy(to, row, columns * 4);
}

/// `sums` gets the product of `factors` and the state, each of whose vectors passes through `change(vector, row,
/// position)`.
template <class Change>
FERRULE_INLINE void read_memory(MemoryRow* state, int64_t rows, const std::byte* factors, MemoryRow& sums,
                                Change change) {
  MemoryRow own = {};
  for (int64_t r = 0; r < rows; ++r) {
    const Floats factor = splat(load<float>(factors + 4 * r));
    FERRULE_UNROLL
    for (int v = 0; v < kMemoryVectors; ++v) own[v] = fma(factor, change(state[r][v], r, v), own[v]);
  }
  FERRULE_UNROLL
  for (int v = 0; v < kMemoryVectors; ++v) sums[v] = own[v];
}

/// The columns stay in the first-level cache while all the tokens pass.
void remember(const MatrixMemory& given) {
  const MatrixMemory m = given;
  auto* state = reinterpret_cast<MemoryRow*>(m.scratch);
  for (int64_t r = 0; r < m.rows; ++r) load_row(state[r], m.past.data + r * m.past.stride, m.columns);
  for (int64_t t = 0; t < m.tokens; ++t) {
    const std::byte* key = m.keys.data + t * m.keys.stride;
    const float one = 1;
    const float* decays = m.decays.data ? reinterpret_cast<const float*>(m.decays.data + t * m.decays.stride) : &one;
    const auto decayed = [&](Floats x, int64_t r, int /*v*/) { return x * decays[r * m.decay_step]; };
    MemoryRow change;
    MemoryRow sums;
    load_row(change, m.values.data + t * m.values.stride, m.columns);
    if (m.rates.data) {
      read_memory(state, m.rows, key, sums, decayed);
      FERRULE_UNROLL
      for (int v = 0; v < kMemoryVectors; ++v)
        change[v] = (change[v] - sums[v]) * load<float>(m.rates.data + t * m.rates.stride);
    }
    const auto updated = [&](Floats& x, int64_t r, int v) {
      return x = fma(splat(load<float>(key + 4 * r)), change[v], decayed(x, r, v));
    };
    for (int64_t g = 0; g < m.group; ++g) {
      const std::byte* query = m.queries.data + t * m.queries.stride + g * m.query_head_stride;
      if (g == 0) {
        read_memory(state, m.rows, query, sums, updated);
      } else {
        read_memory(state, m.rows, query, sums, [](Floats x, int64_t /*r*/, int /*v*/) { return x; });
      }
      store_row(m.results.data + t * m.results.stride + g * m.result_head_stride, sums, m.columns);
    }
  }
  for (int64_t r = 0; r < m.rows; ++r) store_row(m.present.data + r * m.present.stride, state[r], m.columns);
}

constexpr CellKernels kCellKernels{rnn, gru, lstm, gru_reset, lstm_to_project, keep_sums, remember};

}  // namespace

void add_recurrent(Kernels& kernels) { kernels.cell = &kCellKernels; }

}  // namespace ferrule::cpu::FERRULE_ISA
