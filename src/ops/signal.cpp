#include "ferrule/ops/signal.h"

#include <bit>
#include <complex>
#include <numbers>

#include "ops/operands.h"

namespace ferrule {
namespace {

using Complex = std::complex<double>;
using Complexes = std::vector<Complex>;

/// exp(-2 pi i * turn / period).
Complex unit_root(size_t turn, size_t period) {
  return std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(turn) / static_cast<double>(period));
}

/// The forward transform of one length. Any length but a power of two goes through Bluestein's identity,
/// 2jk = j^2 + k^2 - (k - j)^2, which turns the transform into a convolution that may be padded to a power of two.
class Fft {
 public:
  explicit Fft(size_t length) : padded_(std::has_single_bit(length) ? length : std::bit_ceil(2 * length - 1)) {
    for (size_t k = 0; k < padded_ / 2; ++k) roots_.push_back(unit_root(k, padded_));
    if (padded_ == length) return;
    filter_.resize(padded_);
    for (size_t k = 0; k < length; ++k) {
      chirp_.push_back(unit_root(k * k % (2 * length), 2 * length));
      filter_[k] = filter_[(padded_ - k) % padded_] = std::conj(chirp_[k]) / static_cast<double>(padded_);
    }
    butterflies(filter_);
  }

  void transform(Complexes& line) {
    if (chirp_.empty()) return butterflies(line);
    for (size_t k = 0; k < chirp_.size(); ++k) line[k] *= chirp_[k];
    line.resize(padded_);
    butterflies(line);
    // An inverse transform is a forward one between two conjugations.
    for (size_t k = 0; k < padded_; ++k) line[k] = std::conj(line[k] * filter_[k]);
    butterflies(line);
    line.resize(chirp_.size());
    for (size_t k = 0; k < chirp_.size(); ++k) line[k] = std::conj(line[k]) * chirp_[k];
  }

 private:
  /// Stockham's radix-2 form, which alternates between two buffers and so needs no bit reversal.
  void butterflies(Complexes& line) {
    spare_.resize(padded_);
    const size_t half = padded_ / 2;
    for (size_t run = 1; run < padded_; run *= 2) {
      for (size_t first = 0; first < half; first += run) {
        for (size_t k = first; k < first + run; ++k) {
          spare_[first + k] = line[k] + line[k + half];
          spare_[first + k + run] = (line[k] - line[k + half]) * roots_[first];
        }
      }
      line.swap(spare_);
    }
  }

  size_t padded_;
  Complexes roots_;
  Complexes chirp_;
  Complexes filter_;
  Complexes spare_;
};

}  // namespace

void Dft::infer(Inference& in) const {
  const std::vector<Dim> length = in.sizes(1);
  const TensorInfo& x = in.input(0);
  require(length.size() == 1 && (!length[0].known() || length[0].number() > 0),
          "the length must be one positive number, not ", length);
  require(is_real(x.type), "cannot transform ", x.type);
  require(x.rank() >= 2 && !(conflict(x.shape.back(), 1) && conflict(x.shape.back(), 2)),
          "the last axis must hold real numbers or pairs, but the shape is ", x.shape);
  Dims shape = x.shape;
  shape[checked_axis(axis, x.rank() - 1)] = one_sided && !inverse ? length[0] / 2 + 1 : length[0];
  shape.back() = one_sided && inverse ? 1 : 2;
  in.output(uniform_or_float(x.type), shape);
}

void Dft::evaluate(const Evaluation& io) const {
  const Tensor& x = io.input(0);
  const Tensor& out = io.output();
  const int64_t length = integers(io.input(1))[0];
  const int64_t lines = product(x.shape(), axis + 1, x.rank() - 1);
  const AxisSplit from(x.shape(), axis);
  const AxisSplit to(out.shape(), axis);
  const int64_t parts_in = x.shape().back();
  const int64_t parts_out = out.shape().back();
  const bool mirrors = one_sided && inverse;
  const int64_t taken = std::min(from.length, mirrors ? length / 2 + 1 : length);
  // The inverse is the forward transform between two conjugations.
  const double sign = inverse ? -1 : 1;
  const double scale = inverse ? 1 / static_cast<double>(length) : 1;

  const Reals values = reals(x);
  Reals results(out.size());
  Fft fft(length);
  Complexes line;
  for (int64_t outer = 0; outer < from.outer; ++outer) {
    for (int64_t inner = 0; inner < lines; ++inner) {
      line.assign(length, 0);
      for (int64_t k = 0; k < taken; ++k) {
        const double* parts = &values[(outer * from.length + k) * from.inner + inner * parts_in];
        line[k] = {parts[0], parts_in == 2 ? sign * parts[1] : 0};
        if (mirrors && k > 0) line[length - k] = std::conj(line[k]);
      }
      fft.transform(line);
      io.may_stop_after(64 * length);
      for (int64_t k = 0; k < to.length; ++k) {
        double* parts = &results[(outer * to.length + k) * to.inner + inner * parts_out];
        parts[0] = line[k].real() * scale;
        if (parts_out == 2) parts[1] = line[k].imag() * scale * sign;
      }
    }
  }
  store(out, results);
}

FERRULE_DEFINE_OP(Dft);

}  // namespace ferrule
