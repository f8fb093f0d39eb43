#include "builtin_options.h"

#include <algorithm>
#include <cstring>

namespace ferrule::delegate {
namespace {

/// How a member of a struct becomes a field of a table.
enum Member : uint8_t {
  kEnd,
  /// An int or a float, whose four bytes are copied.
  kNumber,
  kFlag,
  /// An int that becomes a byte.
  kEnum,
  /// The same, where the struct's enum starts with an "unknown" that the schema's lacks.
  kShiftedEnum,
  /// Eight ints and a count, which are the whole struct.
  kList,
};

constexpr size_t kMostMembers = 8;

struct OptionsLayout {
  /// The operators that have these options.
  std::vector<int32_t> codes;
  uint8_t type;
  Member members[kMostMembers];
  /// The members' numbers in the table, where those are not 0, 1, 2 and so on.
  std::vector<int> fields = {};
};

const std::vector<OptionsLayout>& layouts() {
  // clang-format off
  static const std::vector<OptionsLayout> all{
      /* CONV_2D */                      {{3}, 1, {kShiftedEnum, kNumber, kNumber, kEnum, kNumber, kNumber}},
      /* DEPTHWISE_CONV_2D */            {{4}, 2, {kShiftedEnum, kNumber, kNumber, kNumber, kEnum, kNumber, kNumber}},
      /* TRANSPOSE_CONV */               {{67}, 49, {kShiftedEnum, kNumber, kNumber, kEnum}},
      /* CONV_3D, CONV_3D_TRANSPOSE */   {{132, 141}, 106,
                                          {kShiftedEnum, kNumber, kNumber, kNumber, kNumber, kNumber, kNumber, kEnum},
                                          {0, 2, 3, 1, 6, 7, 5, 4}},
      /* the three pools */              {{1, 12, 17}, 5, {kShiftedEnum, kNumber, kNumber, kNumber, kNumber, kEnum}},
      /* FULLY_CONNECTED */              {{9}, 8, {kEnum, kEnum, kFlag, kFlag}},
      /* BATCH_MATMUL */                 {{126}, 101, {kFlag, kFlag, kFlag}},
      /* ADD */                          {{0}, 11, {kEnum}},
      /* MUL */                          {{18}, 21, {kEnum}},
      /* SUB */                          {{41}, 28, {kEnum}},
      /* DIV */                          {{42}, 29, {kEnum}},
      /* LEAKY_RELU */                   {{98}, 75, {kNumber}},
      /* GELU */                         {{150}, 116, {kFlag}},
      /* FAKE_QUANT */                   {{80}, 58, {kNumber, kNumber, kNumber, kFlag}},
      /* SOFTMAX */                      {{25}, 9, {kNumber}},
      /* LOCAL_RESPONSE_NORMALIZATION */ {{13}, 13, {kNumber, kNumber, kNumber, kNumber}},
      /* the seven reductions */         {{40, 74, 81, 82, 89, 91, 140}, 27, {kFlag}},
      /* CUMSUM */                       {{128}, 102, {kFlag, kFlag}},
      /* RESIZE_BILINEAR */              {{23}, 15, {kFlag, kFlag}, {2, 3}},
      /* RESIZE_NEAREST_NEIGHBOR */      {{97}, 74, {kFlag, kFlag}},
      /* SPACE_TO_DEPTH */               {{26}, 19, {kNumber}},
      /* DEPTH_TO_SPACE */               {{5}, 94, {kNumber}},
      /* RESHAPE */                      {{22}, 17, {kList}},
      /* SQUEEZE */                      {{43}, 30, {kList}},
      /* CONCATENATION */                {{2}, 10, {kNumber, kEnum}},
      /* PACK */                         {{83}, 59, {kNumber, kNumber}},
      /* UNPACK */                       {{88}, 64, {kNumber, kNumber}},
      /* STRIDED_SLICE */                {{45}, 32, {kNumber, kNumber, kNumber, kNumber, kNumber, kFlag}},
      /* MIRROR_PAD */                   {{100}, 77, {kShiftedEnum}},
      /* GATHER */                       {{36}, 23, {kNumber, kNumber}},
      /* ONE_HOT */                      {{85}, 61, {kNumber}},
      /* REVERSE_SEQUENCE */             {{112}, 87, {kNumber, kNumber}},
      /* SVDF */                         {{27}, 6, {kNumber, kEnum, kFlag}},
      /* RNN */                          {{24}, 7, {kEnum, kFlag}},
      /* UNIDIRECTIONAL_SEQUENCE_RNN */  {{35}, 31, {kFlag, kEnum, kFlag}},
      /* BIDIRECTIONAL_SEQUENCE_RNN */   {{46}, 70, {kFlag, kEnum, kFlag, kFlag}},
      /* LSTM */                         {{16}, 14, {kEnum, kNumber, kNumber, kEnum, kFlag}},
      /* UNIDIRECTIONAL_SEQUENCE_LSTM */ {{44}, 71, {kEnum, kNumber, kNumber, kFlag, kFlag}},
      /* BIDIRECTIONAL_SEQUENCE_LSTM */  {{52}, 69, {kEnum, kNumber, kNumber, kFlag, kFlag, kFlag}},
      // These options say nothing that the tensors do not: L2_NORMALIZATION, SPLIT, CAST, ARG_MAX, SPARSE_TO_DENSE,
      // SHAPE, ARG_MIN, SPLIT_V, UNIQUE.
      {{11, 49, 53, 56, 68, 77, 79, 102, 103}, 0, {}},
  };
  // clang-format on
  return all;
}

/// An older runtime's struct ends before a member that was added since. It is there if the operator's version has it,
/// since no runtime takes a version that is newer than itself. Some writers set it without raising the version, which
/// a recent runtime honours.
size_t members_present(const Operator& op) {
  constexpr int32_t kStridedSlice = 45;
  constexpr int32_t kTransposeConv = 67;
  const litert::Registration& kind = op.registration;
  if (kind.builtin_code == kStridedSlice && kind.version < 8 && op.minor_release < 14) return 5;   // No `offset`.
  if (kind.builtin_code == kTransposeConv && kind.version < 4 && op.minor_release < 13) return 3;  // No activation.
  return kMostMembers;
}

/// Whether the struct may have a member that the importer knows of and refuses, and that is not copied for it to see.
/// Versions that the importer does not know it refuses by itself.
bool may_have_more_members(const Operator& op) {
  constexpr int32_t kFullyConnected = 9;
  return op.registration.builtin_code == kFullyConnected && op.registration.version >= 15;  // `quant_spec`.
}

const OptionsLayout* layout_of(const Operator& op) {
  const auto found = std::ranges::find_if(layouts(), [&](const OptionsLayout& layout) {
    return std::ranges::count(layout.codes, op.registration.builtin_code) > 0;
  });
  return found == layouts().end() ? nullptr : &*found;
}

/// LiteRT has an empty list where the file has none.
Link write_list(flatbuffers::FlatBufferBuilder& builder, const void* options) {
  constexpr int32_t kCapacity = 8;
  const auto* items = static_cast<const int32_t*>(options);
  const int32_t count = std::clamp(items[kCapacity], 0, kCapacity);
  const Link list = count > 0 ? builder.CreateVector(items, count).Union() : Link();
  return TableWriter(builder).link(0, list).finish();
}

}  // namespace

bool can_write_options(const Operator& op) {
  return !op.node.builtin_options || (layout_of(op) && !may_have_more_members(op));
}

WrittenOptions write_options(flatbuffers::FlatBufferBuilder& builder, const Operator& op) {
  const OptionsLayout* layout = layout_of(op);
  const auto* options = static_cast<const uint8_t*>(op.node.builtin_options);
  if (!options || !layout || layout->type == 0) return {};
  if (layout->members[0] == kList) return {layout->type, write_list(builder, options)};

  TableWriter table(builder);
  size_t offset = 0;
  for (size_t k = 0; k < members_present(op) && layout->members[k] != kEnd; ++k) {
    const int field = layout->fields.empty() ? static_cast<int>(k) : layout->fields[k];
    const Member member = layout->members[k];
    if (member == kFlag) {
      table.scalar(field, options[offset++]);
      continue;
    }
    int32_t word = 0;
    offset = (offset + sizeof(word) - 1) / sizeof(word) * sizeof(word);
    std::memcpy(&word, options + offset, sizeof(word));
    offset += sizeof(word);
    if (member == kNumber) {
      table.scalar(field, word);
    } else {
      table.scalar(field, static_cast<uint8_t>(member == kShiftedEnum ? word - 1 : word));
    }
  }
  return {layout->type, table.finish()};
}

}  // namespace ferrule::delegate
