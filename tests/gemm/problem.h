#pragma once

#include <random>
#include <vector>

#include "gemm/block_gemm.h"
#include "gemm/gemm.h"
#include "gemm/paired_panels.h"

namespace ferrule::testing {

/// The microkernels that this processor can run.
std::vector<const gemm::Microkernel*> runnable_microkernels();

/// Whether A's rows may be several runs.
inline bool takes_windows(const gemm::Microkernel& kernel) {
  const gemm::Layout layout = kernel.format.layout;
  return kernel.max_m == gemm::kAnyM &&
         (layout == gemm::Layout::Panels || layout == gemm::Layout::PlanarPanels || layout == gemm::Layout::Pairs);
}

/// A product of random whole numbers, which every format holds exactly, laid out for one microkernel. All that it
/// knows of the microkernel is its row in the list. The benchmark uses it too.
class Problem : private gemm::Weights {
 public:
  /// Each of A's rows is `taps` runs, with gaps between them.
  Problem(const gemm::Microkernel& kernel, int64_t m, int64_t n, int64_t taps, int64_t run, unsigned seed);

  /// Adds a bias, and whatever else the format's output stage can do.
  void add_output_stage();
  void run();

  double expected(int64_t row, int64_t column) const;
  double result(int64_t row, int64_t column) const;
  /// Whether the bytes between the rows of C are as they were.
  bool gaps_are_untouched() const;

 private:
  void read(gemm::Range columns, float* out) const override;
  void read(gemm::Range columns, int16_t* out) const override;
  std::optional<gemm::Blocks> blocks() const override { return blocks_; }
  void read_codes(gemm::Range columns, uint8_t* out) const override;
  void make_blocks(unsigned seed);
  std::vector<double> random_numbers(int64_t count, gemm::Number number);
  bool is_packed() const;
  bool is_float() const;
  void pack_a();
  void pack_b();
  void pack_pairs(unsigned seed);
  int64_t offset_of_slot(int64_t slot) const;

  const gemm::Microkernel& kernel_;
  gemm::Dispatch dispatch_;
  gemm::Panels panels_;
  std::mt19937 random_;
  int64_t m_;
  /// [M, K] and [N, K].
  std::vector<double> a_;
  std::vector<double> b_;
  gemm::ImplicitIm2col windows_{};
  std::vector<std::byte> packed_a_;
  std::shared_ptr<std::byte> packed_b_;
  /// Floats or int32, by slot. Empty without an output stage.
  std::vector<int32_t> bias_;
  std::vector<float> multipliers_;
  std::vector<float> addend_;
  gemm::OutputStage output_stage_;
  int64_t c_stride_;
  std::vector<std::byte> c_;
  std::optional<gemm::PairedPanels> pairs_;
  // For the layout Blocks.
  std::vector<uint8_t> codes_;
  std::vector<float> scales_;
  std::vector<int32_t> zero_points_;
  std::optional<gemm::Blocks> blocks_;
  std::optional<gemm::BlockGemm> block_gemm_;
};

}  // namespace ferrule::testing
