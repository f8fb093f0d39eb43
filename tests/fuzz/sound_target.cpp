#include <sstream>

#include "ferrule/error.h"
#include "files/sound.h"
#include "target.h"

using namespace ferrule;
using namespace ferrule::fuzz;

/// libsndfile 1.2 does not free Vorbis's tables when it refuses a file, which costs a few kilobytes each time.
extern "C" [[gnu::visibility("default")]] const char* __lsan_default_suppressions() {  // NOLINT: the sanitizer's name
  return "leak:libvorbis";
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // A few bytes of silence can stand for hours.
  constexpr int kMostPieces = 8;
  constexpr int64_t kPiece = 3000;
  try {
    cli::SoundReader sound(std::make_unique<std::istringstream>(std::string(view_of(data, size))));
    expect(sound.rate() > 0, "a sound has a rate");
    if (size % 4 == 0) sound.resample_to(16000);
    for (int k = 0; k < kMostPieces; ++k) {
      const int64_t count = std::ssize(sound.read(kPiece));
      expect(count <= kPiece, "a read gives no more than it is asked for");
      if (count < kPiece) break;
    }
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
