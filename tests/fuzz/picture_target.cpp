#include "files/pixels.h"
#include "target.h"

using namespace ferrule;
using namespace ferrule::fuzz;

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr int64_t kMostPixels = 1 << 14;
  constexpr int64_t kChannels[] = {1, 3, 4};
  try {
    const int64_t channels = kChannels[size % 3];
    const Tensor pixels = cli::decode_pixels(view_of(data, size), channels, kMostPixels).clone();
    expect(pixels.shape().size() == 3 && pixels.shape()[2] == channels, "a picture has the channels asked for");
    expect(pixels.size() > 0 && pixels.size() <= kMostPixels * channels, "a picture keeps to the limit");
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
