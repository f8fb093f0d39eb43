#include <array>

#include "conversion.h"
#include "files/npy.h"
#include "target.h"
#include "words.h"

using namespace ferrule;
using namespace ferrule::fuzz;

namespace {

constexpr size_t kVersionAt = 6;
constexpr size_t kLengthAt = 8;
constexpr auto kVocabulary = std::to_array<std::string_view>({"descr", "shape", "fortran_order",
                                                              "True",  "False", "(",
                                                              ")",     "()",    ", ",
                                                              ", 0",   ", 1",   ", 2",
                                                              "'",     "\"",    ":",
                                                              "<",     ">",     "|",
                                                              "=",     "L",     "f2",
                                                              "f4",    "f8",    "i1",
                                                              "i2",    "i4",    "i8",
                                                              "u1",    "u2",    "u4",
                                                              "u8",    "b1",    "c8",
                                                              "O"});

}  // namespace

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    const Tensor tensor = cli::decode_npy(view_of(data, size));
    expect(tensor.byte_size() <= size, "a tensor is no larger than its file");
    cli::converted(tensor, DataType::Float32);
  } catch (const Error&) {
    return 0;
  }
  return 0;
}

/// Changes the header or the number of elements, and keeps the header's length true.
size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  Dice dice(seed);
  const std::string_view file = view_of(data, size);
  const size_t header_at = kLengthAt + (read_at<uint8_t>(file, kVersionAt) == 1 ? 2 : 4);
  if (size < header_at || dice.one_in(4)) return LLVMFuzzerMutate(data, size, room);

  std::string start(file.substr(0, header_at));
  std::string header(file.substr(header_at, read_at<uint16_t>(file, kLengthAt)));
  std::string elements(file.substr(header_at + header.size()));
  switch (dice.below(6)) {
    case 0: scramble(header); break;
    case 1: elements.resize(dice.below(13) << dice.below(4), '\x80'); break;
    default: change_word(header, kVocabulary, dice);
  }
  write_at(start, kLengthAt, static_cast<uint16_t>(header.size()));
  return deliver(start + header + elements, data, room);
}
