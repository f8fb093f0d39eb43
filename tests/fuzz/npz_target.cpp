#include "files/npz.h"
#include "target.h"

using namespace ferrule;
using namespace ferrule::fuzz;

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    const cli::Npz archive(view_of(data, size));
    if (archive.has("y", 1)) archive.read("y", 1).clone();
    archive.read("x", 0).clone();
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
