#include "onnx_mutator.h"
#include "run_model.h"
#include "target.h"

using namespace ferrule::fuzz;

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  run_model(view_of(data, size));
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  Dice dice(seed);
  return deliver(mutate_onnx(view_of(data, size), dice), data, room);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* donor, size_t donor_size,
                                 uint8_t* out, size_t room, unsigned seed) {
  Dice dice(seed);
  return deliver(cross_onnx(view_of(data, size), view_of(donor, donor_size), dice), out, room);
}
