#include "gemm/problem.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/half.h"

namespace ferrule::testing {
namespace {

using gemm::Layout;
using gemm::Number;
using work::bytes_of;

constexpr std::byte kUntouched{0xA5};
/// Between A's runs and C's rows, in bytes.
constexpr int64_t kGap = 64;

void put(std::byte* to, double value, Number number) {
  const auto as = [&](auto stored) { std::memcpy(to, &stored, sizeof stored); };
  if (number == Number::Float) return as(static_cast<float>(value));
  if (number == Number::Float64) return as(value);
  if (number == Number::Float16) return as(to_float16(value));
  if (number == Number::BFloat16) return as(to_bfloat16(static_cast<float>(value)));
  const auto whole = static_cast<int32_t>(value);
  std::memcpy(to, &whole, size_of(number));
}

}  // namespace

std::vector<const gemm::Microkernel*> runnable_microkernels() {
  const std::vector<Isa> isas = available_isas();
  std::vector<const gemm::Microkernel*> runnable;
  for (const gemm::Microkernel& kernel : gemm::microkernels()) {
    if (std::ranges::count(isas, isa_named(kernel.isa)) > 0) runnable.push_back(&kernel);
  }
  return runnable;
}

Problem::Problem(const gemm::Microkernel& kernel, int64_t m, int64_t n, int64_t taps, int64_t run, unsigned seed)
    : kernel_(kernel),
      dispatch_(std::array{&kernel}, simd::move_kernels(isa_named(kernel.isa))),
      panels_(dispatch_, {1, n, taps, run}),
      random_(seed),
      m_(m),
      a_(random_numbers(m * taps * run, kernel.format.a)),
      b_(random_numbers(n * taps * run, kernel.format.b)),
      output_stage_(kernel.format.a == Number::Float64 ? gemm::OutputStage{Number::Float64}
                    : is_float()                       ? gemm::kPlainFloats
                                                       : gemm::OutputStage{Number::Int32}),
      c_stride_(n * size_of(output_stage_.number) + kGap),
      c_(m * c_stride_, kUntouched) {
  k = taps * run;
  if (kernel.format.layout == Layout::Blocks) {
    make_blocks(seed);
    return;
  }
  pack_a();
  if (kernel.format.layout == Layout::Pairs) {
    pack_pairs(seed);
  } else {
    pack_b();
  }
}

bool Problem::is_packed() const {
  return kernel_.format.layout != Layout::RowMajor && kernel_.format.layout != Layout::ColumnMajor;
}

bool Problem::is_float() const {
  const Number a = kernel_.format.a;
  return kernel_.format.layout == Layout::Blocks || a == Number::Float || a == Number::Float64 ||
         a == Number::Float16 || a == Number::BFloat16;
}

std::vector<double> Problem::random_numbers(int64_t count, Number number) {
  // Integers reach the ends of a byte, where an instruction would saturate. Floats are small, so their sums are exact.
  const int lowest = number == Number::UInt8 ? 0 : is_float() ? -4 : -128;
  const int highest = number == Number::UInt8 ? 255 : is_float() ? 4 : 127;
  const bool are_extreme = random_() % 4 == 0;
  std::uniform_int_distribution<int> any(lowest, highest);
  std::vector<double> numbers(count, random_() % 2 == 0 ? lowest : highest);
  if (!are_extreme) std::ranges::generate(numbers, [&] { return any(random_); });
  return numbers;
}

void Problem::read(gemm::Range columns, float* out) const {
  std::copy_n(&b_[columns.begin * k], columns.size() * k, out);
}

void Problem::read(gemm::Range columns, int16_t* out) const {
  const Number number = size_of(kernel_.format.b) == 2 ? kernel_.format.b : Number::Int16;
  for (int64_t i = 0; i < columns.size() * k; ++i) put(bytes_of(out + i), b_[columns.begin * k + i], number);
}

void Problem::read_codes(gemm::Range columns, uint8_t* out) const {
  std::copy_n(&codes_[columns.begin * k], columns.size() * k, out);
}

/// The seed's bits choose the form, so seed 0 is the commonest: 4 bits in blocks of 32, with no zero points.
void Problem::make_blocks(unsigned seed) {
  const int64_t n = panels_.shape.n;
  const int bits = seed / 2 % 2 == 0 ? 4 : 8;
  const int highest = (1 << bits) - 1;
  const int64_t rows = std::array<int64_t, 3>{32, 64, k}[seed / 8 % 3];
  // With 127 in each group, rounding A to int8 is exact. Extremes are where a sum of 16 bits would overflow.
  const bool are_extreme = seed % 5 == 4;
  for (int64_t i = 0; i < m_ * k; ++i) a_[i] = are_extreme || i % k % gemm::kGroup == 0 ? 127 : a_[i] * 7;
  // A scale of 257 is no bfloat16, and one of 2^-30 with it is no float16. They are for a column that is all zeros.
  const float unusual = std::array{1.0F, 257.0F, 257 * 0x1p-30F}[seed % 3];
  for (int64_t i = 0; i < n * ceil_div(k, rows); ++i) {
    scales_.push_back(i == 0 ? unusual : std::array{1.0F, -1.0F, 0.5F}[random_() % 3]);
    zero_points_.push_back(seed / 4 % 2 == 0 ? 1 << (bits - 1) : static_cast<int>(random_() & highest));
  }
  blocks_ = {bits, 0, rows, scales_, zero_points_};
  for (int64_t i = 0; i < n * k; ++i) {
    const size_t index = blocks_->index(i / k, i % k / rows, k);
    codes_.push_back(index == 0 ? zero_points_[0] : are_extreme ? highest : random_() & highest);
    b_[i] = (codes_[i] - zero_points_[index]) * static_cast<double>(scales_[index]);
  }
  block_gemm_.emplace(dispatch_, n, static_cast<const gemm::Weights&>(*this));
  packed_b_ = allocate(block_gemm_->packed_bytes());
  block_gemm_->pack(*this, packed_b_.get());
  const std::vector<float> floats(a_.begin(), a_.end());
  packed_a_.resize(m_ * block_gemm_->a_row_bytes());
  block_gemm_->pack_a({bytes_of(floats.data()), k * 4}, m_, packed_a_.data());
}

void Problem::pack_a() {
  const auto [groups, n, taps, run] = panels_.shape;
  const int64_t size = size_of(kernel_.format.a);
  const int64_t run_stride = panels_.padded_run() * size + kGap;
  packed_a_.resize(m_ * taps * run_stride);
  for (int64_t i = 0; i < m_ * k; ++i) put(&packed_a_[i / run * run_stride + i % run * size], a_[i], kernel_.format.a);
  windows_ = {packed_a_.data(), taps * run_stride, panels_.padded_run() * size, {taps, run_stride}};
}

void Problem::pack_b() {
  const gemm::Format& format = kernel_.format;
  const int64_t n = panels_.shape.n;
  const int64_t column_bytes = panels_.padded_k() * size_of(format.b);
  packed_b_ = allocate(panels_.slots() * column_bytes);
  for (int64_t i = 0; i < n * k && !is_packed(); ++i) {
    put(packed_b_.get() + size_of(format.b) * (format.layout == Layout::RowMajor ? i % k * n + i / k : i), b_[i],
        format.b);
  }
  for (int64_t p = 0; p < panels_.count() && is_packed(); ++p) {
    const gemm::Panel panel = panels_[p];
    std::byte* out = packed_b_.get() + panel.first_slot * column_bytes;
    if (format.b == Number::Float) {
      panels_.pack_floats(*this, panel, work::floats_at(out));
      continue;
    }
    if (format.a == Number::Float) {
      panels_.pack_narrow_floats(*this, panel, format.b, out);
      continue;
    }
    std::vector<int16_t> columns(panel.columns.size() * k);
    read(panel.columns, columns.data());
    panels_.pack_shorts(*this, columns.data(), panel, out);
  }
}

/// The seed chooses weights that need no reordering, that mostly find partners, or that mostly spill.
void Problem::pack_pairs(unsigned seed) {
  for (double& weight : b_) {
    if (seed % 3 == 0 || (seed % 3 == 1 && random_() % 3 != 0)) weight = std::trunc(weight / 2);
  }
  pairs_ = gemm::PairedPanels::find(panels_, *this, HUGE_VAL);
  packed_b_ = allocate(offset_of_slot(panels_.slots()));
  for (int64_t p = 0; p < panels_.count(); ++p) {
    std::vector<int16_t> columns(panels_[p].columns.size() * k);
    read(panels_[p].columns, columns.data());
    pairs_.value().pack(panels_, columns.data(), panels_[p], packed_b_.get() + offset_of_slot(panels_[p].first_slot));
  }
}

int64_t Problem::offset_of_slot(int64_t slot) const {
  return pairs_ ? pairs_->offset(slot) : slot * panels_.padded_k() * size_of(kernel_.format.b);
}

void Problem::add_output_stage() {
  if (!is_packed()) return;
  for (const double number : random_numbers(panels_.slots(), Number::Int8)) {
    bias_.push_back(is_float() ? std::bit_cast<int32_t>(static_cast<float>(number)) : static_cast<int32_t>(number));
    multipliers_.push_back(static_cast<float>(number + 129) * 0x1p-16F);
  }
  if (!is_float()) {
    output_stage_ = {std::array{Number::Int8, Number::UInt8, Number::Int16}[random_() % 3], -20, 100, 20};
    if (random_() % 4 == 0) output_stage_ = {Number::Int8, -122, 133, -6, true};
    return;
  }
  const std::vector<double> addend = random_numbers(m_ * panels_.shape.n, Number::Float);
  addend_.assign(addend.begin(), addend.end());
  output_stage_ = {Number::Float, -20, 100};
  if (!block_gemm_) return;
  output_stage_ = {Number::Float, -2000, 10000};
  real_bias = {work::floats_at(bias_.data()), static_cast<size_t>(panels_.shape.n)};
  block_gemm_->pack(*this, packed_b_.get());
}

void Problem::run() {
  const gemm::Format& format = kernel_.format;
  const int64_t n = panels_.shape.n;
  if (block_gemm_) {
    return block_gemm_->multiply(packed_b_.get(), {0, panels_.count()}, packed_a_.data(), m_,
                                 {addend_.empty() ? nullptr : bytes_of(addend_.data()), n * 4}, output_stage_,
                                 {c_.data(), c_stride_});
  }
  gemm::Operands operands{.a = windows_,
                          .m = m_,
                          .n = n,
                          .b = packed_b_.get(),
                          .b_stride = size_of(format.b) * (format.layout == Layout::RowMajor ? n : k),
                          .b_end = packed_b_.get() + offset_of_slot(panels_.slots()),
                          .output_stage = output_stage_,
                          .c = {c_.data(), c_stride_}};
  if (!is_packed()) return kernel_.routines->multiply(operands);
  for (int64_t p = 0; p < panels_.count(); ++p) {
    const gemm::Panel panel = panels_[p];
    operands.n = panel.columns.size();
    operands.b = packed_b_.get() + offset_of_slot(panel.first_slot);
    operands.bias = bias_.empty() ? nullptr : &bias_[panel.first_slot];
    std::vector<int32_t> small;
    for (int64_t c = 0; c < panel.width && operands.bias; ++c) {
      small.push_back(is_float() ? 0 : bias_[panel.first_slot + c] + simd::kUnitFloatBits);
    }
    const bool are_small = size_of(output_stage_.number) == 1 && simd::is_small_sum(k * 255 * 128 + 128, 0x1p-8F);
    operands.small_bias = are_small ? small.data() : nullptr;
    operands.multipliers = bias_.empty() ? nullptr : &multipliers_[panel.first_slot];
    operands.addend = {addend_.empty() ? nullptr : bytes_of(&addend_[panel.columns.begin]), n * 4};
    operands.c.data = &c_[panel.columns.begin * size_of(output_stage_.number)];
    kernel_.routines->multiply(operands);
  }
}

double Problem::expected(int64_t row, int64_t column) const {
  double sum = 0;
  for (int64_t i = 0; i < k; ++i) sum += a_[row * k + i] * b_[column * k + i];
  if (bias_.empty()) return sum;
  const auto bounded = [&](float x) { return std::clamp(x, output_stage_.lowest, output_stage_.highest); };
  if (is_float())
    return bounded(static_cast<float>(sum) + std::bit_cast<float>(bias_[column]) +
                   addend_[row * panels_.shape.n + column]);
  return std::nearbyint(bounded(static_cast<float>(sum + bias_[column]) * multipliers_[column])) +
         static_cast<float>(output_stage_.zero_point);
}

double Problem::result(int64_t row, int64_t column) const {
  const auto as = [&](auto stored) {
    std::memcpy(&stored, &c_[row * c_stride_ + column * sizeof stored], sizeof stored);
    return static_cast<double>(stored);
  };
  switch (output_stage_.number) {
    case Number::Float: return as(float{});
    case Number::Float64: return as(double{});
    case Number::Int32: return as(int32_t{});
    case Number::Int16: return as(int16_t{});
    case Number::Int8: return as(int8_t{});
    default: return as(uint8_t{});
  }
}

bool Problem::gaps_are_untouched() const {
  const int64_t written = panels_.shape.n * size_of(output_stage_.number);
  for (int64_t i = 0; i < std::ssize(c_); ++i) {
    if (i % c_stride_ >= written && c_[i] != kUntouched) return false;
  }
  return true;
}

}  // namespace ferrule::testing
