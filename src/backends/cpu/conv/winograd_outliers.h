#pragma once

#include "backends/cpu/conv/layer.h"
#include "gemm/panels.h"

// Winograd's transforms mix all the pixels of a tile. A NaN, an infinity or a no-data value such as -3.4e38 would then
// spoil outputs whose windows do not hold it. Tiles with such an outlier are computed directly instead.
namespace ferrule::cpu {

/// The sides of a tile of outputs, and of the window.
struct WinogradTile {
  int outputs;
  int taps;

  int inputs() const { return outputs + taps - 1; }
  int64_t places() const { return int64_t{inputs()} * inputs(); }
};

/// Whether the input pixels of a tile hold a number that is not finite, or one that dwarfs all those of some window.
bool has_outlier(const Kernels& kernels, WinogradTile tile, const std::byte* const* pixels, int64_t channels);

/// The top left output of a tile, and how much of the tile is inside the piece.
struct TilePlace {
  int64_t top;
  int64_t left;
  int64_t height;
  int64_t width;
  /// Room for a row of the panel's width for each of its outputs.
  Target sums;
};

/// One panel of a float layer's output channels.
struct WinogradPanel {
  WinogradTile tile;
  gemm::Panel panel;
  int64_t inputs;
  /// For each place, `inputs` rows.
  const float* transformed;
  const float* bias;
  OutputStage output_stage;
};

/// Writes one tap's weights, as `inputs` rows. The layer keeps only the transformed ones.
void recover_tap(const WinogradPanel& weights, int tap, float* out);

/// Writes the tiles' outputs. `tap_weights` is room for one place of the panel.
void convolve_directly(const Kernels& kernels, const Piece& piece, const WinogradPanel& weights,
                       std::span<const TilePlace> tiles, float* tap_weights);

}  // namespace ferrule::cpu
