#include "backends/cpu/attention/heads.h"

#include <cmath>
#include <numeric>

#include "backends/cpu/walk.h"

namespace ferrule::cpu {

using enum Attention::Input;

Heads::Heads(const Kernels& kernels, const Attention& op, const AttentionPositions& positions, const Planning& planning)
    : kernels(kernels),
      batch(planning.outputs[0].shape()[0]),
      count(planning.outputs[0].shape()[1]),
      queries(planning.outputs[0].shape()[2]),
      value_depth(planning.outputs[0].shape()[3]),
      keys(planning.inputs[kValues].shape()[2]),
      depth(planning.inputs[kKeys].shape()[3]),
      cache_type(planning.inputs[kKeys].type() == DataType::Float16 ? Number::Float16
                                                                    : coding_of(planning.inputs[kKeys].type()).number),
      op_(op),
      positions_(positions),
      out_strides_(byte_strides(planning.outputs[0])) {
  for (size_t k = 0; k < kInputCount; ++k) {
    strides_[k] = has(k) ? broadcast_strides(planning.inputs[positions[k]], 4) : Shape(4, 0);
  }
  for (const size_t k : {kKeys, kValues}) sharing_[k] = count / planning.inputs[k].shape()[1];
  group = std::gcd(sharing_[kKeys], sharing_[kValues]);
  flops = 2 * static_cast<double>(batch * count * queries) * static_cast<double>(keys * (depth + value_depth));
}

Heads::Head Heads::find(const Call& call, int64_t batch, int64_t head) const {
  const auto find = [&](size_t k, int64_t own) {
    return has(k) ? call.input(positions_[k]) + batch * strides_[k][0] + own * strides_[k][1] : nullptr;
  };
  const auto entry = [&](size_t k, int64_t index) {
    return has(k) ? call.input(positions_[k]) + index * strides_[k][3] : nullptr;
  };
  const auto cache = [&](size_t k) { return Cache{find(k, head / sharing_[k]), strides_[k][2], strides_[k][3]}; };
  return {.queries = {find(kQueries, head), strides_[kQueries][2]},
          .keys = cache(kKeys),
          .values = cache(kValues),
          .bias = find(kBias, head),
          .visible = find(kVisible, head),
          .band = {op_, queries, keys, reinterpret_cast<const int64_t*>(entry(kLengths, batch)),
                   reinterpret_cast<const int64_t*>(entry(kPositions, batch))},
          .sink = has(kSinks) ? *floats_at(entry(kSinks, head)) : -kInfinity,
          .out = {call.output() + batch * out_strides_[0] + head * out_strides_[1], out_strides_[2]}};
}

void Heads::widen(Source from, Target to, int64_t rows, int64_t columns) const {
  const MapConstants bytes{.in = {{.number = Number::Int8, .scale = 1}}};
  const Map map{rows, columns, {{from.data, from.stride, false}}, to, &bytes};
  (cache_type == Number::Float16 ? kernels.map.widen_halves : kernels.map.dequantize)(map);
}

int64_t Heads::mask_bytes() const {
  return bias_row_bytes() + (builds_visible_rows() ? round_up(keys, kAlignment) : 0);
}

bool Heads::sees(const Head& head, int64_t query, int64_t key) const {
  return key >= head.band.begin(query) && key < head.band.end(query) &&
         (!head.visible || head.visible[query * strides_[kVisible][2] + key * strides_[kVisible][3]] != std::byte{0});
}

Source Heads::bias_from(const Head& head, int64_t query, int64_t key, std::byte* row) const {
  if (!head.bias) return {};
  const std::byte* given = head.bias + query * strides_[kBias][2];
  if (!repeats(kBias)) return {given + key * 4, strides_[kBias][2]};
  std::fill_n(floats_at(row), keys, *floats_at(given));
  return {row};
}

Source Heads::visible_from(const Head& head, int64_t query, int64_t key, std::byte* row) const {
  const std::byte* given = head.visible ? head.visible + query * strides_[kVisible][2] : nullptr;
  if (!builds_visible_rows()) return {given ? given + key : nullptr, strides_[kVisible][2]};
  const Range band{head.band.begin(query), head.band.end(query)};
  std::fill_n(row, keys, std::byte{0});
  if (given && !repeats(kVisible)) {
    std::copy_n(given + band.begin, band.size(), row + band.begin);
  } else {
    std::fill_n(row + band.begin, band.size(), given ? *given : std::byte{1});
  }
  return {row + key};
}

void Heads::cap(Target products, int64_t rows, Range in_band) const {
  const float factor = op_.scale / op_.softcap;
  const MapConstants none;
  const Target part{products.data + in_band.begin * 4, products.stride};
  const Map map{rows, in_band.size(), {{part.data, part.stride, false}, {bytes_of(&factor), 0, true}}, part, &none};
  kernels.map.multiply(map);
  kernels.map.tanh(map);
}

void Heads::weigh(const Head& head, Range queries, Range keys, Target products, float* factors,
                  std::byte* masks) const {
  if (const Range in_band = keys_in_band(head, queries); op_.softcap != 0 && in_band.size() > 0) {
    cap(products, queries.size(), in_band);
  }
  const int64_t together = op_.is_banded() || repeats(kBias) || repeats(kVisible) ? 1 : queries.size();
  for (int64_t r = 0; r < queries.size(); r += together) {
    const int64_t query = queries.begin + r;
    const Range own = keys_weighed(head, {query, query + 1});
    float* row = floats_at(products.data + r * products.stride);
    kernels.row.attention_weights({.products = {bytes_of(row + own.begin), products.stride},
                                   .rows = together,
                                   .length = own.size(),
                                   .scale = op_.softcap != 0 ? op_.softcap : op_.scale,
                                   .bias = bias_from(head, query, own.begin, masks),
                                   .visible = visible_from(head, query, own.begin, masks + bias_row_bytes()),
                                   .hidden_score = op_.hidden_score,
                                   .sink = head.sink,
                                   .sums = factors + r});
    std::fill(row + keys.begin, row + own.begin, 0);
    std::fill(row + own.end, row + keys.end, 0);
  }
  for (int64_t r = 0; r < queries.size(); ++r) {
    float& sum = factors[r];
    if (op_.zero_nan_weights && std::isnan(sum)) {
      std::fill_n(floats_at(products.data + r * products.stride) + keys.begin, keys.size(), sum = 0);
    }
    const bool gives_zeros = op_.zero_masked_rows || op_.zero_nan_weights || head.band.length() == 0;
    sum = sum != 0 ? 1 / sum : gives_zeros ? 0 : NAN;
  }
}

/// A product multiplies hidden values by 0, which makes NaN of a NaN or an infinity. So results that are not finite are
/// summed again without those.
void Heads::leave_out_hidden_values(const Head& head, Range queries, Range keys, Source weights, Target out) const {
  std::array<float, kMostQueries> totals;
  kernels.row.fold_rows(Fold::Sum, {out.data, out.stride}, queries.size(), value_depth, 1, totals.data());
  for (int64_t r = 0; r < queries.size(); ++r) {
    if (std::isfinite(totals[r])) continue;
    const float* weight = floats_at(weights.data + r * weights.stride);
    float* result = floats_at(out.data + r * out.stride);
    std::fill_n(result, value_depth, 0);
    for (int64_t key = keys.begin; key < keys.end; ++key) {
      if (weight[key] == 0 && !sees(head, queries.begin + r, key)) continue;
      const std::byte* value = head.values.data + key * head.values.key_stride;
      for (int64_t d = 0; d < value_depth; ++d) {
        const std::byte* stored = value + d * size_of(cache_type);
        float real = cache_type == Number::Float ? *floats_at(stored) : 0;
        if (cache_type != Number::Float) widen({stored}, {bytes_of(&real)}, 1, 1);
        result[d] += weight[key] * real;
      }
    }
  }
}

void Heads::finish(const Head& head, Range queries, Range keys, Source weights, const float* factors) const {
  const Target out{head.out.data + queries.begin * head.out.stride, head.out.stride};
  for (int64_t r = 0; r < queries.size() && keys.size() == 0; ++r) {
    std::fill_n(floats_at(out.data + r * out.stride), value_depth, 0);
  }
  if (head.visible || op_.is_banded()) leave_out_hidden_values(head, queries, keys, weights, out);
  // The results are shorter than the weights, so they take the factors.
  kernels.map.multiply(
      {queries.size(), value_depth, {{out.data, out.stride, false}, {bytes_of(factors), 4, true}}, out});
}

}  // namespace ferrule::cpu
