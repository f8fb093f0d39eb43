#include "gemm/weights.h"

namespace ferrule::gemm {

WeightSums::WeightSums(std::span<const int16_t> column) {
  // So few weights of 9 bits sum in 16, which makes for the fastest vector code.
  constexpr size_t kAtOnce = 128;
  for (size_t first = 0; first < column.size(); first += kAtOnce) {
    int16_t all = 0;
    int16_t positives = 0;
    for (const int16_t weight : column.subspan(first, std::min(kAtOnce, column.size() - first))) {
      all += weight;
      positives += std::max<int16_t>(weight, 0);
    }
    positive += positives;
    negative += positives - all;
  }
}

}  // namespace ferrule::gemm
