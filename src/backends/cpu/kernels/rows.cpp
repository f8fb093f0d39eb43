#include "backends/cpu/kernels/functions.h"
#include "backends/cpu/kernels/narrow.h"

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
  fold == Fold::Min ? use(Folding<Fold::Min>{}) : use(Folding<Fold::Max>{});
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

float softmax(const float* x, const float* mask, float scale, bool logarithm, int64_t length, float* out) {
  const float largest = fold_row(length, Largest{}, [&](int64_t i, auto lanes) {
    const Floats scaled = load(x + i, lanes) * scale;
    const Floats argument = mask ? scaled + load(mask + i, lanes) : scaled;
    store(out + i, argument, lanes);
    return argument;
  });
  Floats sums{};
  for_each_vector(length, [&](int64_t i, auto lanes) {
    const Floats shifted = load(out + i, lanes) - largest;
    const Floats power = exp2(shifted * kLog2E);
    store(out + i, logarithm ? shifted : power, lanes);
    sums += within(lanes, power, 0);
  });
  const float sum = sum_lanes(sums);
  const Floats factor = splat(logarithm ? 1 : 1 / sum);
  const Floats offset = logarithm ? -log(splat(sum)) : Floats{};
  for_each_vector(length,
                  [&](int64_t i, auto lanes) { store(out + i, fma(load(out + i, lanes), factor, offset), lanes); });
  return largest;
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
      const Floats power = exp2(shifted * kLog2E);
      store(result(r), logarithm ? shifted : power, lanes);
      sum += power;
    }
    const Floats factor = logarithm ? splat(1.0F) : 1 / sum;
    const Floats offset = logarithm ? -log(sum) : Floats{};
    for (int64_t r = 0; r < rows; ++r) store(result(r), fma(load(result(r), lanes), factor, offset), lanes);
  });
}

void normalize(const float* x, const float* scale, const float* bias, float epsilon, bool center, int64_t length,
               float* out) {
  const auto count = static_cast<float>(length);
  const float mean = center ? sum_row(length, [&](int64_t i, auto lanes) { return load(x + i, lanes); }) / count : 0;
  const float squares = sum_row(length, [&](int64_t i, auto lanes) {
    const Floats centered = load(x + i, lanes) - mean;
    return centered * centered;
  });
  const float factor = 1 / __builtin_sqrtf(squares / count + epsilon);
  for_each_vector(length, [&](int64_t i, auto lanes) {
    Floats y = (load(x + i, lanes) - mean) * factor;
    if (scale) y *= load(scale + i, lanes);
    if (bias) y += load(bias + i, lanes);
    store(out + i, y, lanes);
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
    for_each_vector(columns, [&](int64_t column, auto lanes) {
      Floats even = identity;
      Floats odd = identity;
      int64_t r = first;
      for (; r + 2 <= end; r += 2) {
        even = combine(term(r, column, lanes), even);
        odd = combine(term(r + 1, column, lanes), odd);
      }
      if (r < end) even = combine(term(r, column, lanes), even);
      store(out + column, combine(combine(even, odd), first == 0 ? identity : load(out + column, lanes)), lanes);
    });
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
  } else {
    coding.number == Number::Int8 ? run(int8_t{}, Folding<Fold::Sum>{}) : run(uint8_t{}, Folding<Fold::Sum>{});
  }
  for_each_vector(columns,
                  [&](int64_t i, auto lanes) { store(out + i, load(out + i, lanes) / divisor * coding.scale, lanes); });
}

void dot_rows(const float* x, Source matrix, int64_t rows, int64_t columns, float* out) {
  for (int64_t r = 0; r < rows; ++r) {
    const std::byte* row = matrix.data + r * matrix.stride;
    Floats sum{};
    for_each_vector(columns,
                    [&](int64_t i, auto lanes) { sum = fma(load(x + i, lanes), load(row + i * 4, lanes), sum); });
    out[r] = sum_lanes(sum);
  }
}

void weigh_rows(const float* x, Source matrix, int64_t rows, int64_t columns, float* out) {
  fold_down(rows, columns, out, Folding<Fold::Sum>{}, [&](int64_t r, int64_t column, auto lanes) {
    return x[r] * load(matrix.data + r * matrix.stride + column * 4, lanes);
  });
}

void resample(const Resample& given) {
  const Resample job = given;  // Stores cannot alias a copy.
  for (int64_t row = 0; row < job.count; ++row) {
    const int32_t* positions = job.positions + row * job.width;
    const float* weights = job.weights + row * job.width;
    float* out = job.out + row * job.length;
    if (job.length == 1) {
      float sum = 0;
      for (int64_t t = 0; t < job.width; ++t) sum += weights[t] == 0 ? 0 : weights[t] * job.in[positions[t]];
      *out = sum;
    } else if (job.width == 2 && weights[0] != 0 && weights[1] != 0) {
      const float* a = job.in + positions[0] * job.length;
      const float* b = job.in + positions[1] * job.length;
      const Floats a_weight = splat(weights[0]);
      const Floats b_weight = splat(weights[1]);
      for_each_vector(job.length, [&](int64_t i, auto lanes) {
        store(out + i, fma(load(a + i, lanes), a_weight, load(b + i, lanes) * b_weight), lanes);
      });
    } else {
      for_each_vector(job.length, [&](int64_t i, auto lanes) {
        Floats sum{};
        for (int64_t t = 0; t < job.width; ++t) {
          // A weight of 0 must not turn an infinity into NaN.
          if (weights[t] != 0) sum = fma(load(job.in + positions[t] * job.length + i, lanes), splat(weights[t]), sum);
        }
        store(out + i, sum, lanes);
      });
    }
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
  const auto number_or_zero = [&](int64_t i, auto lanes) {
    const Floats value = load(x + i, lanes);
    return value >= -kInfinity ? value : Floats{};
  };
  range[0] = -fold_row(length, Largest{}, [&](int64_t i, auto lanes) { return -number_or_zero(i, lanes); });
  range[1] = fold_row(length, Largest{}, number_or_zero);
}

}  // namespace

void add_rows(Kernels& kernels) {
  kernels.row = {softmax,  softmax_columns, normalize, fold_rows, fold_columns,
                 dot_rows, weigh_rows,      resample,  rotate,    find_range};
}

}  // namespace ferrule::cpu::FERRULE_ISA
