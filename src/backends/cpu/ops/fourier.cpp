#include <complex>
#include <numbers>

#include "backends/cpu/operators.h"
#include "backends/cpu/sequence.h"
#include "backends/reference/reference_backend.h"
#include "ferrule/ops/signal.h"
#include "tensor/elements.h"

// The Fourier transform in Stockham's form: one pass for each factor of the length, from one buffer to the other, which
// leaves the bins in order. Each lane of a vector holds another line, so no pass needs a shuffle.
namespace ferrule::cpu {
namespace {

/// As many floats as every baseline processor has in a vector.
constexpr int kLines = 4;
using Lanes = float __attribute__((vector_size(kLines * sizeof(float))));
/// A pass costs as much as its factor for each element. Beyond this, the plain evaluation's way is the faster one.
constexpr int64_t kLargestFactor = 128;

using Root = std::complex<float>;

struct Complex {
  Lanes real;
  Lanes imaginary;

  Complex operator+(const Complex& other) const { return {real + other.real, imaginary + other.imaginary}; }
  Complex operator-(const Complex& other) const { return {real - other.real, imaginary - other.imaginary}; }
  Complex operator*(Root root) const {
    return {real * root.real() - imaginary * root.imag(), real * root.imag() + imaginary * root.real()};
  }
  Complex operator*(float factor) const { return {real * factor, imaginary * factor}; }
  Complex conjugate() const { return {real, -imaginary}; }
  Complex times_minus_i() const { return {imaginary, -real}; }
};

/// Fours first. Empty for a length of 1.
Ints factors_of(int64_t length) {
  Ints factors;
  for (; length % 4 == 0; length /= 4) factors.push_back(4);
  for (int64_t factor = 2; factor <= kLargestFactor; ++factor) {
    for (; length % factor == 0; length /= factor) factors.push_back(factor);
  }
  if (length > 1) factors.push_back(length);
  return factors;
}

/// exp(-2 pi i k / length), for each k.
std::vector<Root> roots_of(int64_t length) {
  std::vector<Root> roots(length);
  for (int64_t k = 0; k <= length / 2; ++k) {
    const Root root(std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(length)));
    roots[(length - k) % length] = std::conj(root);
    roots[k] = root;
  }
  return roots;
}

/// The forward transform of one length.
class Fft {
 public:
  explicit Fft(int64_t length) : factors_(factors_of(length)), roots_(roots_of(length)) {}

  /// Returns the buffer that holds the result.
  Complex* transform(Complex* line, Complex* spare) const {
    int64_t run = 1;
    for (const int64_t factor : factors_) {
      pass(line, spare, factor, run);
      std::swap(line, spare);
      run *= factor;
    }
    return line;
  }

 private:
  /// Splits each of `run` interleaved transforms into `factor` shorter ones.
  void pass(const Complex* from, Complex* to, int64_t factor, int64_t run) const {
    const int64_t gap = std::ssize(roots_) / factor;
    for (int64_t first = 0; first < gap; first += run) {
      for (int64_t k = 0; k < run; ++k) {
        const Complex* x = from + first + k;
        Complex* y = to + first * factor + k;
        if (factor == 4) {
          const Complex even_sum = x[0] + x[2 * gap];
          const Complex even_difference = x[0] - x[2 * gap];
          const Complex odd_sum = x[gap] + x[3 * gap];
          const Complex odd_difference = (x[gap] - x[3 * gap]).times_minus_i();
          y[0] = even_sum + odd_sum;
          y[run] = (even_difference + odd_difference) * roots_[first];
          y[2 * run] = (even_sum - odd_sum) * roots_[2 * first];
          y[3 * run] = (even_difference - odd_difference) * roots_[3 * first];
        } else if (factor == 2) {
          y[0] = x[0] + x[gap];
          y[run] = (x[0] - x[gap]) * roots_[first];
        } else {
          for (int64_t bin = 0; bin < factor; ++bin) y[bin * run] = sum_bin(x, gap, factor, bin) * roots_[bin * first];
        }
      }
    }
  }

  /// One bin of the transform of `count` elements that are `gap` apart, by its definition.
  Complex sum_bin(const Complex* x, int64_t gap, int64_t count, int64_t bin) const {
    Complex sum = x[0];
    for (int64_t i = 1, turn = bin; i < count; ++i, turn += turn + bin < count ? bin : bin - count) {
      sum = sum + x[i * gap] * roots_[turn * gap];
    }
    return sum;
  }

  Ints factors_;
  std::vector<Root> roots_;
};

/// The lines of a dense tensor along the transformed axis.
struct Lines {
  Lines(const Tensor& tensor, size_t axis) : split(tensor.shape(), axis), parts(tensor.shape().back()) {}

  int64_t count() const { return split.outer * split.inner / parts; }
  /// In floats. From there, a line's numbers are `split.inner` apart.
  int64_t start(int64_t line) const {
    return line * parts / split.inner * split.length * split.inner + line * parts % split.inner;
  }

  AxisSplit split;
  int64_t parts;
};

/// An inverse transform is a forward one between two conjugations. Where only half the spectrum of real numbers is
/// wanted, each pair of them is taken as one complex number, which halves the transform.
struct Transform {
  /// Separates the spectra of the even and the odd numbers, and combines them into that of all.
  void untangle(Complex* bins) const {
    const int64_t half = length / 2;
    for (int64_t k = 0; k <= half / 2; ++k) {
      const Complex mirrored = bins[k == 0 ? 0 : half - k].conjugate();
      const Complex even = (bins[k] + mirrored) * 0.5F;
      const Complex odd = (bins[k] - mirrored).times_minus_i() * pair_roots[k] * 0.5F;
      bins[k] = even + odd;
      bins[half - k] = (even - odd).conjugate();
    }
  }

  void read(const float* x, Range lines, Complex* buffer) const {
    const bool mirrors = op.one_sided && op.inverse;
    const int64_t taken = std::min(in.split.length, mirrors ? length / 2 + 1 : length);
    const float sign = op.inverse ? -1 : 1;
    std::array<const float*, kLines> starts;
    for (int lane = 0; lane < kLines; ++lane) starts[lane] = x + in.start(std::min(lines.begin + lane, lines.end - 1));
    const auto gather = [&](int64_t at) { return Lanes{starts[0][at], starts[1][at], starts[2][at], starts[3][at]}; };
    if (!pair_roots.empty()) {
      const auto sample = [&](int64_t k) { return k < taken ? gather(k * in.split.inner) : Lanes{}; };
      for (int64_t k = 0; k < length; k += 2) buffer[k / 2] = {sample(k), sample(k + 1)};
      return;
    }
    for (int64_t k = 0, at = 0; k < taken; ++k, at += in.split.inner) {
      buffer[k] = {gather(at), in.parts == 2 ? gather(at + 1) * sign : Lanes{}};
    }
    std::fill(buffer + taken, buffer + length, Complex{});
    for (int64_t k = 1; mirrors && k < taken; ++k) buffer[length - k] = buffer[k].conjugate();
  }

  void write(const Complex* buffer, Range lines, float* y) const {
    const float scale = op.inverse ? 1 / static_cast<float>(length) : 1;
    const float imaginary_scale = op.inverse ? -scale : scale;
    for (int lane = 0; lane < lines.size(); ++lane) {
      float* number = y + out.start(lines.begin + lane);
      for (int64_t k = 0; k < out.split.length; ++k, number += out.split.inner) {
        number[0] = buffer[k].real[lane] * scale;
        if (out.parts == 2) number[1] = buffer[k].imaginary[lane] * imaginary_scale;
      }
    }
  }

  void operator()(const Call& call) const {
    const int64_t count = in.count();
    for_each_range(threads, ceil_div(count, kLines), [&](Range groups, int thread) {
      Complex* buffer = reinterpret_cast<Complex*>(call.scratch) + 2 * length * thread;
      for (int64_t group = groups.begin; group < groups.end; ++group) {
        const Range lines{group * kLines, std::min(group * kLines + kLines, count)};
        read(call.input<float>(), lines, buffer);
        Complex* bins = fft.transform(buffer, buffer + length);
        if (!pair_roots.empty()) untangle(bins);
        write(bins, lines, call.output<float>());
        call.may_stop_after(64 * length);
      }
    });
  }

  Dft op;
  int64_t length;
  Fft fft;
  /// Empty unless numbers are taken in pairs.
  std::vector<Root> pair_roots;
  Lines in;
  Lines out;
  int threads;
};

int64_t length_of(const Node& node, const Planning& planning) { return integers(planning.info(node.input(1)).data)[0]; }

Step plan_transform(const Node& node, const Planning& planning) {
  const Dft& op = *node.as<Dft>();
  const int64_t length = length_of(node, planning);
  const Lines in(planning.inputs[0], op.axis);
  const double flops = 5 * static_cast<double>(in.count()) * static_cast<double>(length) * std::log2(length);
  const int threads = useful_threads(planning.threads, flops / kLines);
  const bool in_pairs = op.one_sided && !op.inverse && in.parts == 1 && length % 2 == 0;
  return {Transform{op, length, Fft(in_pairs ? length / 2 : length), in_pairs ? roots_of(length) : std::vector<Root>(),
                    in, Lines(planning.outputs[0], op.axis), threads},
          static_cast<size_t>(checked_mul(length, 2 * int64_t{sizeof(Complex)} * threads)), flops};
}

void compile(const Node& node, Draft& draft) {
  draft.read(node.input(0));
  draft.write(node.output());
  draft.compiled.plan = [&node](const Planning& planning) { return plan_transform(node, planning); };
  convert_operands_to_floats(draft);
  fall_back_unless(
      draft.compiled,
      [&node](const Planning& planning) {
        const Ints factors = factors_of(length_of(node, planning));
        return factors.empty() || factors.back() <= kLargestFactor;
      },
      "cpu: the length has a large prime factor");
}

constexpr Operator kOperators[] = {
    {"Dft", [](const Node& node) { return refusal_unless_like_floats(node, 1); }, compile}};

}  // namespace

Operators fourier_operators() { return kOperators; }

}  // namespace ferrule::cpu
