#include "backends/cpu/kernels/family.h"
#include "simd/functions.h"
#include "simd/narrow.h"

namespace ferrule::cpu::FERRULE_ISA {
namespace {

template <Fold Kind>
struct Folding {
  static constexpr float kIdentity = Kind == Fold::Sum ? 0 : Kind == Fold::Min ? kInfinity : -kInfinity;
  FERRULE_INLINE Floats operator()(Floats a, Floats b) const {
    return Kind == Fold::Sum ? a + b : Kind == Fold::Min ? min_or_nan(a, b) : max_or_nan(a, b);
  }
};

template <class Use>
FERRULE_INLINE void with_folding(Fold fold, Use use) {
  if (fold == Fold::Sum) return use(Folding<Fold::Sum>{});
  if (fold == Fold::Min) return use(Folding<Fold::Min>{});
  use(Folding<Fold::Max>{});
}

/// Folds `term(index, lanes)` over a row. Four partial results keep four operations in flight.
template <class Combine, class Term>
FERRULE_INLINE float fold_row(int64_t length, Combine combine, Term term) {
  const Floats identity = splat(Combine::kIdentity);
  Floats partial[4] = {identity, identity, identity, identity};
  int64_t i = 0;
  for (; i + 4 * kLanes <= length; i += 4 * kLanes) {
    FERRULE_UNROLL
    for (int v = 0; v < 4; ++v) partial[v] = combine(term(i + v * kLanes, Whole{}), partial[v]);
  }
  Floats all = combine(combine(partial[0], partial[1]), combine(partial[2], partial[3]));
  for_each_vector(length - i, [&](int64_t j, auto lanes) {
    all = combine(within(lanes, term(i + j, lanes), Combine::kIdentity), all);
  });
  return fold_lanes(all, combine);
}

template <class Term>
FERRULE_INLINE float sum_row(int64_t length, Term term) {
  return fold_row(length, Folding<Fold::Sum>{}, term);
}

/// A NaN may be lost here, since it reaches the results by way of their sum.
struct Largest {
  static constexpr float kIdentity = -kInfinity;
  FERRULE_INLINE Floats operator()(Floats a, Floats b) const { return max(a, b); }
};

/// Each step on a row has to wait for the one before, so short rows take each step together, and overlap.
constexpr int kRowsTogether = 8;

/// Calls `visit(first row, count)`.
template <class Visit>
FERRULE_INLINE void for_rows_together(int64_t rows, int64_t length, Visit visit) {
  const int64_t step = length <= 512 ? kRowsTogether : 1;
  for (int64_t first = 0; first < rows; first += step) visit(first, least(step, rows - first));
}

FERRULE_INLINE const float* row_of(Source matrix, int64_t row) {
  return reinterpret_cast<const float*>(matrix.data + row * matrix.stride);
}
FERRULE_INLINE float* row_of(Target matrix, int64_t row) {
  return reinterpret_cast<float*>(matrix.data + row * matrix.stride);
}

/// Writes `argument(index, lanes)` over a row, and returns the largest.
template <class Argument>
FERRULE_INLINE float write_arguments(float* row, int64_t length, Argument argument) {
  return fold_row(length, Largest{}, [&](int64_t i, auto lanes) {
    const Floats value = argument(i, lanes);
    store(row + i, value, lanes);
    return value;
  });
}

/// Replaces the arguments by their exponentials, or only shifts them, and returns the exponentials' sum.
template <bool KeepsArguments, Floats (*Exp2)(Floats)>
FERRULE_INLINE float exponentiate(float* row, int64_t length, float largest) {
  return sum_row(length, [&](int64_t i, auto lanes) {
    const Floats shifted = load(row + i, lanes) - largest;
    const Floats power = Exp2(shifted * kLog2E);
    store(row + i, KeepsArguments ? shifted : power, lanes);
    return power;
  });
}

[[gnu::flatten]] void softmax(const SoftmaxRows& given) {
  const SoftmaxRows job = given;  // Stores cannot alias a copy.
  for_rows_together(job.rows, job.length, [&](int64_t first, int64_t count) {
    float largest[kRowsTogether];
    float sums[kRowsTogether];
    for (int64_t r = 0; r < count; ++r) {
      const float* x = row_of(job.x, first + r);
      largest[r] = write_arguments(row_of(job.out, first + r), job.length,
                                   [&](int64_t i, auto lanes) { return load(x + i, lanes) * job.scale; });
    }
    for (int64_t r = 0; r < count; ++r) {
      float* out = row_of(job.out, first + r);
      sums[r] = job.log ? exponentiate<true, gradual_exp2>(out, job.length, largest[r])
                        : exponentiate<false, gradual_exp2>(out, job.length, largest[r]);
    }
    for (int64_t r = 0; r < count; ++r) {
      float* out = row_of(job.out, first + r);
      const Floats factor = splat(job.log ? 1 : 1 / sums[r]);
      const Floats offset = job.log ? -log(splat(sums[r])) : Floats{};
      for_each_vector(job.length,
                      [&](int64_t i, auto lanes) { store(out + i, fma(load(out + i, lanes), factor, offset), lanes); });
    }
  });
}

/// Replaces a row's products by its scores, and returns the largest.
FERRULE_INLINE float write_scores(const AttentionRows& job, int64_t r) {
  float* row = row_of(job.products, r);
  const auto write = [&](auto score) { return write_arguments(row, job.length, score); };
  const auto scaled = [&](int64_t i, auto lanes) { return load(row + i, lanes) * job.scale; };
  const auto bias = [&](int64_t i, auto lanes) { return load(row_of(job.bias, r) + i, lanes); };
  if (!job.visible.data && !job.bias.data) return write(scaled);
  if (!job.visible.data) return write([&](int64_t i, auto lanes) { return scaled(i, lanes) + bias(i, lanes); });
  const std::byte* flags = job.visible.data + r * job.visible.stride;
  const Floats hidden = splat(job.hidden_score);
  const bool is_hidden_for_good = job.hidden_score == -kInfinity;
  return write([&](int64_t i, auto lanes) {
    const Floats added = job.bias.data ? bias(i, lanes) : Floats{};
    const Floats replacement = is_hidden_for_good ? hidden : hidden + added;
    return load_widened<uint8_t>(flags + i, lanes) != 0 ? scaled(i, lanes) + added : replacement;
  });
}

/// Of a row whose other elements are minus infinity.
FERRULE_INLINE bool has_nan(const float* row, int64_t length) {
  return __builtin_isnan(sum_row(length, [&](int64_t i, auto lanes) { return load(row + i, lanes); }));
}

/// With no bias and no mask, the scores need not be written: the scale joins the exponential's own. Returns false, and
/// changes nothing, unless the row's largest product is finite.
FERRULE_INLINE bool weigh_plain_row(const AttentionRows& job, int64_t r) {
  float* row = row_of(job.products, r);
  const float largest = fold_row(job.length, Largest{}, [&](int64_t i, auto lanes) { return load(row + i, lanes); });
  if (!__builtin_isfinite(largest * job.scale)) return false;
  const float factor = job.scale * kLog2E;
  job.sums[r] = sum_row(job.length, [&](int64_t i, auto lanes) {
    const Floats power = exp2_up_to_one((within(lanes, load(row + i, lanes), largest) - largest) * factor);
    store(row + i, power, lanes);
    return power;
  });
  return true;
}

[[gnu::flatten]] void attention_weights(const AttentionRows& given) {
  AttentionRows job = given;  // Stores cannot alias a copy.
  if (!job.bias.data && !job.visible.data && job.sink == -kInfinity && job.scale > 0 && job.length >= 16 * kLanes) {
    for (; job.rows > 0 && weigh_plain_row(job, 0); --job.rows, ++job.sums) job.products.data += job.products.stride;
  }
  for_rows_together(job.rows, job.length, [&](int64_t first, int64_t count) {
    float largest[kRowsTogether];
    for (int64_t r = 0; r < count; ++r) largest[r] = max(splat(write_scores(job, first + r)), splat(job.sink))[0];
    for (int64_t r = 0; r < count; ++r) {
      float* row = row_of(job.products, first + r);
      float& sum = job.sums[first + r];
      if (largest[r] == -kInfinity && !has_nan(row, job.length)) {
        for_each_vector(job.length, [&](int64_t i, auto lanes) { store(row + i, Floats{}, lanes); });
        sum = 0;
        continue;
      }
      sum = exponentiate<false, exp2>(row, job.length, largest[r]);
      if (job.sink != -kInfinity) sum += exp(splat(job.sink - largest[r]))[0];
    }
  });
}

void softmax_columns(Source x, float scale, bool logarithm, int64_t rows, int64_t columns, Target out) {
  for_each_vector(columns, [&](int64_t column, auto lanes) {
    const auto argument = [&](int64_t r) { return load(x.data + r * x.stride + column * 4, lanes) * scale; };
    const auto result = [&](int64_t r) { return out.data + r * out.stride + column * 4; };
    Floats largest = splat(-kInfinity);
    for (int64_t r = 0; r < rows; ++r) largest = max(argument(r), largest);
    Floats sum{};
    for (int64_t r = 0; r < rows; ++r) {
      const Floats shifted = argument(r) - largest;
      const Floats power = gradual_exp2(shifted * kLog2E);
      store(result(r), logarithm ? shifted : power, lanes);
      sum += power;
    }
    const Floats factor = logarithm ? splat(1.0F) : 1 / sum;
    const Floats offset = logarithm ? -log(sum) : Floats{};
    for (int64_t r = 0; r < rows; ++r) store(result(r), fma(load(result(r), lanes), factor, offset), lanes);
  });
}

template <class Lanes>
FERRULE_INLINE void store_normalized(const Normalization& job, int64_t row, int64_t column, Lanes lanes, Floats mean,
                                     Floats factor) {
  Floats y = (load(row_of(job.x, row) + column, lanes) - mean) * factor;
  if (job.scale) y *= load(job.scale + column, lanes);
  if (job.bias) y += load(job.bias + column, lanes);
  store(row_of(job.out, row) + column, y, lanes);
}

[[gnu::flatten]] void normalize_rows(const Normalization& given) {
  const Normalization job = given;  // Stores cannot alias a copy.
  const auto length = static_cast<float>(job.columns);
  for_rows_together(job.rows, job.columns, [&](int64_t first, int64_t count) {
    float means[kRowsTogether] = {};
    float factors[kRowsTogether];
    for (int64_t r = 0; r < count && job.center; ++r) {
      const float* x = row_of(job.x, first + r);
      means[r] = sum_row(job.columns, [&](int64_t i, auto lanes) { return load(x + i, lanes); }) / length;
    }
    for (int64_t r = 0; r < count; ++r) {
      const float* x = row_of(job.x, first + r);
      const float squares = sum_row(job.columns, [&](int64_t i, auto lanes) {
        const Floats centered = load(x + i, lanes) - means[r];
        return centered * centered;
      });
      factors[r] = 1 / __builtin_sqrtf(squares / length + job.epsilon);
    }
    for (int64_t r = 0; r < count; ++r) {
      for_each_vector(job.columns, [&, mean = splat(means[r]), factor = splat(factors[r])](int64_t i, auto lanes) {
        store_normalized(job, first + r, i, lanes, mean, factor);
      });
    }
  });
}

void fold_rows(Fold fold, Source x, int64_t rows, int64_t columns, float divisor, float* out) {
  with_folding(fold, [&](auto combine) {
    for (int64_t r = 0; r < rows; ++r) {
      const std::byte* row = x.data + r * x.stride;
      out[r] = fold_row(columns, combine, [&](int64_t i, auto lanes) { return load(row + i * 4, lanes); }) / divisor;
    }
  });
}

/// Adds `term(row, column, lanes)` down the columns into `out`, a few rows at a time. That reads memory in order, and
/// rounds less than one long sum does.
template <class Combine, class Term>
FERRULE_INLINE void fold_down(int64_t rows, int64_t columns, float* out, Combine combine, Term term) {
  constexpr int64_t kRowsAtOnce = 16;
  const Floats identity = splat(Combine::kIdentity);
  for (int64_t first = 0; first < rows; first += kRowsAtOnce) {
    const int64_t end = least(first + kRowsAtOnce, rows);
    const auto fold = [&]<int Vectors>(int64_t column, auto lanes) FERRULE_INLINED {
      // The even rows and the odd ones are summed apart.
      Floats sums[2 * Vectors];
      const auto take = [&](int64_t r, int i) FERRULE_INLINED {
        sums[i] = combine(term(r, column + i % Vectors * kLanes, lanes), sums[i]);
      };
      FERRULE_UNROLL
      for (Floats& sum : sums) sum = identity;
      int64_t r = first;
      for (; r + 2 <= end; r += 2) {
        FERRULE_UNROLL
        for (int i = 0; i < 2 * Vectors; ++i) take(r + i / Vectors, i);
      }
      FERRULE_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        float* own = out + column + v * kLanes;
        if (r < end) take(r, v);
        store(own, combine(combine(sums[v], sums[Vectors + v]), first == 0 ? identity : load(own, lanes)), lanes);
      }
    };
    int64_t done = 0;
    for (; kInterleaved > 1 && done + kInterleaved * kLanes <= columns; done += kInterleaved * kLanes) {
      fold.template operator()<kInterleaved>(done, Whole{});
    }
    for_each_vector(columns - done, [&](int64_t i, auto lanes) { fold.template operator()<1>(done + i, lanes); });
  }
}

void fold_columns(Fold fold, Source x, const Coding& coding, int64_t rows, int64_t columns, float divisor, float* out) {
  const auto run = [&]<class T>(T /*type*/, auto combine) {
    fold_down(rows, columns, out, combine, [&](int64_t r, int64_t column, auto lanes) {
      const Floats stored = load_floats<T>(x.data + r * x.stride + column * sizeof(T), lanes);
      return sizeof(T) < 4 ? stored - static_cast<float>(coding.zero_point) : stored;
    });
  };
  if (coding.number == Number::Float) {
    with_folding(fold, [&](auto combine) { run(float{}, combine); });
  } else if (coding.number == Number::Int8) {
    run(int8_t{}, Folding<Fold::Sum>{});
  } else {
    run(uint8_t{}, Folding<Fold::Sum>{});
  }
  for_each_vector(columns,
                  [&](int64_t i, auto lanes) { store(out + i, load(out + i, lanes) / divisor * coding.scale, lanes); });
}

/// Reads the matrix twice: the mean and the variance come from blocks of rows that stay in the cache, and are merged.
void normalize_columns(const Normalization& given) {
  const Normalization job = given;  // Stores cannot alias a copy.
  constexpr int64_t kBlockRows = 32;
  Floats means[kNormalizedColumns / kLanes] = {};
  Floats squares[kNormalizedColumns / kLanes] = {};
  for (int64_t first = 0; first < job.rows; first += kBlockRows) {
    const int64_t end = least(first + kBlockRows, job.rows);
    const auto count = static_cast<float>(end - first);
    const float share = count / static_cast<float>(end);
    for_each_vector(job.columns, [&](int64_t column, auto lanes) {
      const auto sum_down = [&](auto term) {
        Floats sums[2] = {};
        int64_t r = first;
        for (; r + 2 <= end; r += 2) {
          sums[0] += term(load(row_of(job.x, r) + column, lanes));
          sums[1] += term(load(row_of(job.x, r + 1) + column, lanes));
        }
        return sums[0] + sums[1] + (r < end ? term(load(row_of(job.x, r) + column, lanes)) : Floats{});
      };
      const Floats mean = job.center ? sum_down([](Floats x) { return x; }) / count : Floats{};
      const Floats shift = mean - means[column / kLanes];
      means[column / kLanes] += shift * share;
      squares[column / kLanes] += sum_down([&](Floats x) { return (x - mean) * (x - mean); }) +
                                  shift * (shift * (static_cast<float>(first) * share));
    });
  }
  Floats* factors = squares;
  for (int64_t v = 0; v * kLanes < job.columns; ++v)
    factors[v] = 1 / sqrt(squares[v] / static_cast<float>(job.rows) + job.epsilon);
  for (int64_t r = 0; r < job.rows; ++r) {
    for_each_vector(job.columns, [&](int64_t i, auto lanes) {
      store_normalized(job, r, i, lanes, means[i / kLanes], factors[i / kLanes]);
    });
  }
}

void rotate(const float* x, const float* cos, const float* sin, int64_t pairs, bool interleaved, float* out) {
  if (interleaved) {
    for (int64_t i = 0; i < pairs; ++i) {
      out[2 * i] = x[2 * i] * cos[i] - x[2 * i + 1] * sin[i];
      out[2 * i + 1] = x[2 * i] * sin[i] + x[2 * i + 1] * cos[i];
    }
    return;
  }
  for_each_vector(pairs, [&](int64_t i, auto lanes) {
    const Floats a = load(x + i, lanes);
    const Floats b = load(x + pairs + i, lanes);
    store(out + i, a * load(cos + i, lanes) - b * load(sin + i, lanes), lanes);
    store(out + pairs + i, a * load(sin + i, lanes) + b * load(cos + i, lanes), lanes);
  });
}

void find_range(const float* x, int64_t length, float* range) {
  constexpr int kChains = 4;
  Floats lowest[kChains];
  Floats highest[kChains];
  const auto read = [&](int64_t i, auto lanes) {
    const Floats value = within(lanes, load(x + i, lanes), x[0]);
    return value >= -kInfinity ? value : Floats{};
  };
  FERRULE_UNROLL
  for (int v = 0; v < kChains; ++v) highest[v] = -(lowest[v] = splat(kInfinity));
  const auto take = [&](int v, Floats value) FERRULE_INLINED {
    lowest[v] = min(lowest[v], value);
    highest[v] = max(highest[v], value);
  };
  int64_t done = 0;
  for (; done + kChains * kLanes <= length; done += kChains * kLanes) {
    FERRULE_UNROLL
    for (int v = 0; v < kChains; ++v) take(v, read(done + v * kLanes, Whole{}));
  }
  for_each_vector(length - done, [&](int64_t i, auto lanes) { take(0, read(done + i, lanes)); });
  FERRULE_UNROLL
  for (int v = 1; v < kChains; ++v) {
    lowest[0] = min(lowest[0], lowest[v]);
    highest[0] = max(highest[0], highest[v]);
  }
  range[0] = fold_lanes(lowest[0], [](Floats a, Floats b) { return min(a, b); });
  range[1] = fold_lanes(highest[0], [](Floats a, Floats b) { return max(a, b); });
}

}  // namespace

void add_rows(Kernels& kernels) {
  kernels.row = {softmax,      softmax_columns, attention_weights, normalize_rows, normalize_columns, fold_rows,
                 fold_columns, rotate,          find_range};
}

}  // namespace ferrule::cpu::FERRULE_ISA
