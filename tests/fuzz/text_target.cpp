// An input is three bytes that choose the port, and then the file.

#include <array>

#include "files/text_tensor.h"
#include "target.h"
#include "words.h"

using namespace ferrule;
using namespace ferrule::fuzz;

namespace {

enum PortByte : size_t { kType, kCount, kQuantization, kPortBytes };

constexpr auto kVocabulary = std::to_array<std::string_view>({" ",
                                                              "\t",
                                                              ",",
                                                              ";",
                                                              "\n",
                                                              "\r\n",
                                                              "\r",
                                                              "# ",
                                                              "#",
                                                              "[",
                                                              "]",
                                                              "+",
                                                              "-",
                                                              ".",
                                                              "e",
                                                              "f",
                                                              "nan",
                                                              "inf",
                                                              "1e999",
                                                              "1e-999",
                                                              "9223372036854775808",
                                                              "18446744073709551615",
                                                              "x, Float32 : ",
                                                              "x, QAsymmU8 : ",
                                                              "\xEF\xBB\xBF",
                                                              "\xC2\xA0"});

Port port_for(const uint8_t* choices) {
  const auto stored = static_cast<DataType>(choices[kType] % (static_cast<int>(DataType::UInt4) + 1));
  const bool is_quantized = choices[kQuantization] % 3 != 0 && name_of(stored).find("int") != std::string_view::npos;
  return {"x", is_quantized ? ElementType(stored, 0.25F, 3) : stored, {{Axis{}, Axis{choices[kCount] % 8}}}};
}

std::string widened_to_utf16(std::string_view text) {
  std::string wide = "\xFF\xFE";
  for (const char letter : text) wide += {letter, '\0'};
  return wide;
}

}  // namespace

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < kPortBytes) return 0;
  const Port port = port_for(data);
  const auto numbers = data[kQuantization] % 3 == 2 ? cli::Numbers::Real : cli::Numbers::Stored;
  try {
    const Tensor tensor = cli::decode_text_tensor(view_of(data, size).substr(kPortBytes), port, numbers);
    expect(tensor.type() == port.type && tensor.size() == port.shape->back().size, "a tensor fits its port");
    cli::text_of_elements(tensor, cli::Notation::Short);
  } catch (const Error&) {
    return 0;
  }
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  Dice dice(seed);
  if (size < kPortBytes || dice.one_in(3)) return LLVMFuzzerMutate(data, size, room);
  std::string port(view_of(data, kPortBytes));
  std::string text(view_of(data, size).substr(kPortBytes));
  if (dice.one_in(4)) dice.pick(port) = static_cast<char>(dice.below(16));
  change_word(text, kVocabulary, dice);
  return deliver(port + (dice.one_in(64) ? widened_to_utf16(text) : text), data, room);
}
