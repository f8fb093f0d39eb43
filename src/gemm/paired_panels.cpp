#include "gemm/paired_panels.h"

#include <bit>
#include <cstring>
#include <numeric>

namespace ferrule::gemm {
namespace {

/// One term's weights, for all of a panel's columns.
using Term [[gnu::vector_size(16)]] = uint8_t;
using Order = std::array<uint8_t, kPairWindow>;
constexpr int kPairs = kPairWindow / 2;
constexpr int64_t kIndexBytes = int64_t{2} * kPairWindow;
constexpr uint8_t kSpills = 1 << kSpillBit;

bool sum_fits(Term a, Term b) {
  const Term sum = a + b;
  const auto overflows = std::bit_cast<std::array<uint64_t, 2>>((a ^ sum) & (b ^ sum));
  return ((overflows[0] | overflows[1]) & 0x8080808080808080) == 0;
}

/// A panel's weights by term, with each run padded to whole windows.
class Terms {
 public:
  Terms(const Panels& panels, const int16_t* columns, int64_t count) : terms_(panels.padded_k()) {
    const auto [groups, n, taps, run] = panels.shape;
    std::vector<uint8_t> padded(sizeof(Term) * panels.padded_k());
    for (int64_t r = 0; r < count * taps; ++r) std::copy_n(columns + r * run, run, &padded[r * panels.padded_run()]);
    panels.moves().transpose_any({bytes_of(padded.data()), panels.padded_k()}, {bytes_of(terms_.data()), sizeof(Term)},
                                 sizeof(Term), panels.padded_k(), 1);
  }

  const Term* window(int64_t index) const { return &terms_[index * kPairWindow]; }

 private:
  std::vector<Term> terms_;
};

/// Each pair that does not fit tries to exchange a term with another. That nearly always finds what a full search
/// would.
Order best_order(const Term* terms) {
  Order order;
  std::iota(order.begin(), order.end(), 0);
  const auto fit = [&](int a, int b) { return sum_fits(terms[order[a]], terms[order[b]]) ? 1 : 0; };
  std::array<int, kPairs> fits;
  for (int p = 0; p < kPairs; ++p) fits[p] = fit(2 * p, 2 * p + 1);
  const auto mend = [&](int p, bool may_tie) {
    for (int other = 0; other < kPairWindow; ++other) {
      const int q = other / 2;
      if (q == p) continue;
      const int own = fit(2 * p, other);
      const int theirs = fit(2 * p + 1, other ^ 1);
      if (own + theirs < fits[q] + (may_tie ? 0 : 1) || own + theirs == 0) continue;
      std::swap(order[2 * p + 1], order[other]);
      fits[p] = own;
      fits[q] = theirs;
      return;
    }
  };
  // An exchange that gains nothing may open the way to one that does.
  for (const bool may_tie : {false, true, false}) {
    for (int p = 0; p < kPairs; ++p) {
      if (!fits[p]) mend(p, may_tie);
    }
  }
  // Two pairs that spill share a step.
  int spilt = 0;
  for (int p = 0; p < kPairs; ++p) {
    if (fits[p]) continue;
    std::swap(order[2 * p], order[2 * spilt]);
    std::swap(order[2 * p + 1], order[2 * spilt++ + 1]);
  }
  for (int p = 0; p < spilt; p += 2) order[2 * p] |= kSpills;
  return order;
}

int64_t count_spills(std::span<const Order> orders) {
  int64_t count = 0;
  for (const Order& order : orders)
    count += std::ranges::count_if(order, [](uint8_t index) { return index & kSpills; });
  return count;
}

/// One step of a window. The step that spills has the first weight of each pair, and its spill the second.
std::byte* write_step(const Term* terms, const uint8_t* indices, bool is_spill, int64_t width, std::byte* out) {
  std::array<Term, 4> own;
  for (int k = 0; k < 4; ++k) {
    const bool is_left_out = (indices[0] & kSpills) && (k % 2 == 1) != is_spill;
    own[k] = is_left_out ? Term{} : terms[indices[k] % kPairWindow];
  }
  std::array<uint8_t, 4 * sizeof(Term)> step;
  const auto bytes = std::bit_cast<decltype(step)>(own);
  for (size_t c = 0; c < sizeof(Term); ++c) {
    for (size_t k = 0; k < 4; ++k) step[4 * c + k] = bytes[k * sizeof(Term) + c];
  }
  width == sizeof(Term) ? std::memcpy(out, step.data(), sizeof step) : std::memcpy(out, step.data(), 4 * width);
  return out + 4 * width;
}

}  // namespace

std::optional<PairedPanels> PairedPanels::find(const Panels& panels, const Weights& weights, double most_steps) {
  const int64_t windows = panels.padded_k() / kPairWindow;
  const auto repays = [&](int64_t spills, int64_t count, double slack) {
    return static_cast<double>(count * panels.padded_k() + 4 * spills) <=
           (most_steps + slack) * static_cast<double>(count * weights.k);
  };
  if (panels.shape.groups > 1 || !repays(0, 1, 0)) return std::nullopt;
  PairedPanels paired;
  paired.width_ = panels.widest();
  paired.orders_.resize(panels.count() * windows);
  const auto orders_of = [&](const Panel& panel) {
    return std::span(paired.orders_).subspan(panel.first_slot / paired.width_ * windows, windows);
  };
  const auto find_orders = [&](const Panel& panel, std::byte* scratch) {
    auto* columns = reinterpret_cast<int16_t*>(scratch);
    weights.read(panel.columns, columns);
    const Terms terms(panels, columns, panel.columns.size());
    for (int64_t w = 0; w < windows; ++w) orders_of(panel)[w] = best_order(terms.window(w));
  };
  // The first panel tells if it is hopeless.
  const int64_t scratch_bytes = panels.widest() * weights.k * 2;
  find_orders(panels[0], weights.temporary<std::byte>(scratch_bytes).data());
  if (!repays(count_spills(orders_of(panels[0])), 1, 0.3)) return std::nullopt;
  panels.for_each(weights, scratch_bytes, [&](const Panel& panel, std::byte* scratch) {
    if (panel.first_slot > 0) find_orders(panel, scratch);
  });
  if (!repays(count_spills(paired.orders_), panels.count(), 0)) return std::nullopt;

  const int64_t pieces = panels.shape.taps * ceil_div(panels.padded_run(), 2 * kPairWindow);
  paired.offsets_.push_back(0);
  for (int64_t p = 0; p < panels.count(); ++p) {
    const int64_t steps = panels.padded_k() / 4 + count_spills(orders_of(panels[p]));
    paired.offsets_.push_back(paired.offsets_.back() + pieces * kIndexBytes + steps * 4 * panels[p].width);
  }
  return paired;
}

void PairedPanels::pack(const Panels& panels, const int16_t* columns, const Panel& panel, std::byte* out) const {
  const int64_t per_run = panels.padded_run() / kPairWindow;
  const int64_t windows = panels.shape.taps * per_run;
  const Order* orders = &orders_[panel.first_slot / width_ * windows];
  const Terms terms(panels, columns, panel.columns.size());
  for (int64_t first = 0; first < windows;) {
    const int64_t count = first % per_run == 0 && per_run % 2 == 1 ? 1 : 2;
    std::memset(out, 0, kIndexBytes);
    std::memcpy(out, &orders[first], count * kPairWindow);
    const auto is_in_order = [](const Order& order) { return std::ranges::is_sorted(order) && order.back() < kSpills; };
    if (count == 2 && is_in_order(orders[first]) && is_in_order(orders[first + 1]))
      out[0] |= std::byte{1 << kInOrderBit};
    out += kIndexBytes;
    for (const bool is_spill : {false, true}) {
      for (int64_t k = 0; k < count * kPairWindow; k += 4) {
        const int64_t window = first + k / kPairWindow;
        const uint8_t* indices = &orders[window][k % kPairWindow];
        if (!is_spill || (indices[0] & kSpills))
          out = write_step(terms.window(window), indices, is_spill, panel.width, out);
      }
    }
    first += count;
  }
}

}  // namespace ferrule::gemm
