#include "ops/packing.h"

#include <bit>

#include "graph/define_op.h"

namespace ferrule {
namespace {

Dim words_for(Dim codes, const CodeLayout& layout, DataType word) {
  require(word == DataType::UInt8 || word == DataType::UInt32, "words must be uint8 or uint32, not ", word);
  const int64_t width = layout.width();
  const Dim bits = (codes + (layout.group - 1)) / layout.group * width;
  return (bits + (bit_width(word) - 1)) / bit_width(word);
}

/// Calls `visit(first bit, first code, count)` for each group of each row. Words are little-endian, so that bits count
/// through their bytes too.
template <class Visit>
void for_each_group(const CodeLayout& layout, const Tensor& codes, const Tensor& words, Visit visit) {
  const int64_t length = codes.shape().back();
  const int64_t row_bits = words.shape().back() * bit_width(words.data_type());
  const int64_t width = layout.width();
  for (int64_t row = 0; row < codes.size() / length; ++row) {
    for (int64_t first = 0; first < length; first += layout.group) {
      visit(row * row_bits + first / layout.group * width, row * length + first,
            std::min(layout.group, length - first));
    }
  }
}

}  // namespace

int64_t CodeLayout::width() const {
  require(radix >= 2 && radix <= 256 && group >= 1, "groups of ", group, " codes below ", radix, " cannot be packed");
  int64_t numbers = 1;
  for (int64_t k = 0; k < group; ++k) {
    require(numbers <= INT64_MAX / radix, group, " codes below ", radix, " do not fit 63 bits");
    numbers *= radix;
  }
  return static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(numbers - 1)));
}

void PackCodes::infer(Inference& in) const {
  const TensorInfo& codes = in.input(0);
  require(codes.type == DataType::UInt8 && codes.rank() > 0, "codes must be uint8, with at least one axis");
  Dims shape = codes.shape;
  shape.back() = words_for(shape.back(), layout, word);
  in.output(word, shape);
}

void PackCodes::evaluate(const Evaluation& io) const {
  const Tensor codes = io.input(0).contiguous();
  const int64_t width = layout.width();
  auto* bytes = io.output().data<uint8_t>();
  std::fill_n(bytes, io.output().byte_size(), 0);
  for_each_group(layout, codes, io.output(), [&](int64_t bit, int64_t first, int64_t count) {
    uint64_t number = 0;
    for (int64_t k = count; k-- > 0;) number = number * layout.radix + codes.data<const uint8_t>()[first + k];
    for (int64_t k = 0; k < width; ++k, ++bit) bytes[bit / 8] |= (number >> k & 1) << bit % 8;
  });
}

void UnpackCodes::infer(Inference& in) const {
  const TensorInfo& words = in.input(0);
  const std::vector<Dim> count = in.sizes(1);
  require(words.rank() > 0 && count.size() == 1, "it needs words with at least one axis, and one count");
  require(!count[0].known() || count[0].number() >= 0, "the count ", count[0], " is negative");
  require(!conflict(words.shape.back(), words_for(count[0], layout, words.type.data_type())), count[0],
          " codes do not fill ", words.shape.back(), " words");
  Dims shape = words.shape;
  shape.back() = count[0];
  in.output(DataType::UInt8, shape);
}

void UnpackCodes::evaluate(const Evaluation& io) const {
  const Tensor words = io.input(0).contiguous();
  const int64_t width = layout.width();
  const auto* bytes = words.data<const uint8_t>();
  auto* codes = io.output().data<uint8_t>();
  for_each_group(layout, io.output(), words, [&](int64_t bit, int64_t first, int64_t count) {
    uint64_t number = 0;
    for (int64_t k = 0; k < width; ++k, ++bit) number |= static_cast<uint64_t>(bytes[bit / 8] >> bit % 8 & 1) << k;
    for (int64_t k = 0; k < count; ++k, number /= layout.radix) codes[first + k] = number % layout.radix;
  });
}

FERRULE_DEFINE_OP(PackCodes);
FERRULE_DEFINE_OP(UnpackCodes);

}  // namespace ferrule
