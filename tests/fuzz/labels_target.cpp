#include "ferrule/error.h"
#include "files/labels.h"
#include "target.h"

using namespace ferrule;
using namespace ferrule::fuzz;

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    expect(!cli::decode_labels(view_of(data, size)).empty(), "a list of labels is not empty");
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
