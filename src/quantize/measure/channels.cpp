#include "quantize/measure/channels.h"

#include <algorithm>

#include "quantize/loops.h"

namespace ferrule::quantizer {

std::vector<Channels> measure_channels(const Observer& observer, const Graph& graph, const Values& values,
                                       const Samples& samples, std::string_view stage) {
  std::vector<Channels> all(values.size());
  std::vector<double> rows(values.size());
  observer.observe(graph, values, samples, stage, [&](size_t index, const Tensor& x, int /*thread*/) {
    const int64_t width = x.shape().back();
    const ColumnSums sums = sum_columns(x.data<float>(), x.size() / width, width);
    rows[index] += static_cast<double>(x.size()) / static_cast<double>(width);
    all[index].resize(width);
    for (int64_t c = 0; c < width; ++c) {
      Channel& channel = all[index][c];
      channel.lowest = std::min(channel.lowest, sums.lowest[c]);
      channel.highest = std::max(channel.highest, sums.highest[c]);
      channel.mean += sums.sum[c];
      channel.mean_square += sums.squares[c];
    }
  });
  for (size_t k = 0; k < all.size(); ++k) {
    for (Channel& channel : all[k]) {
      channel.mean /= rows[k];
      channel.mean_square /= rows[k];
    }
  }
  return all;
}

}  // namespace ferrule::quantizer
