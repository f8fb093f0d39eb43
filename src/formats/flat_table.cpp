#include "formats/flat_table.h"

#include <flatbuffers/table.h>
#include <flatbuffers/verifier.h>

#include <algorithm>
#include <bit>
#include <optional>

#include "base/fail.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

static_assert(std::endian::native == std::endian::little, "fields and weights are read in place");

constexpr size_t kLinkSize = sizeof(flatbuffers::uoffset_t);

const uint8_t* raw(const std::byte* bytes) { return reinterpret_cast<const uint8_t*>(bytes); }
flatbuffers::Verifier verifier_of(Bytes file) { return {raw(file.data()), file.size()}; }
void check(bool verified) { require(verified, "the file is truncated or damaged: an offset in it is out of bounds"); }

}  // namespace

Bytes FlatTable::spend(Bytes bytes) const {
  if (!allowance_ || !*allowance_) return bytes;
  uint64_t& left = **allowance_;
  require(bytes.size() <= left, "the file is damaged: its tables describe far more than it holds");
  left -= bytes.size();
  return bytes;
}

FlatTable FlatTable::root_of(Bytes file) {
  constexpr uint64_t kRereads = 16;
  constexpr uint64_t kLeast = 1 << 20;
  FlatTable start;
  start.allowance_ = std::make_shared<std::optional<uint64_t>>(kLeast + kRereads * file.size());
  // Tables lie in the first 2 GB. Only weights lie beyond.
  start.file_ = file.first(std::min<size_t>(file.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  return start.at(file.data());
}

FlatTable FlatTable::at(const std::byte* link) const {
  FlatTable other = *this;
  other.table_ = follow(link);
  check(verifier_of(file_).VerifyTableStart(raw(other.table_)));
  return other;
}

const std::byte* FlatTable::scalar_at(int field, size_t size) const {
  if (!table_) return nullptr;
  // A vtable starts with its own size and its table's, and then has one entry for each field.
  const auto entry = static_cast<flatbuffers::voffset_t>((field + 2) * sizeof(flatbuffers::voffset_t));
  const auto offset = reinterpret_cast<const flatbuffers::Table*>(table_)->GetOptionalFieldOffset(entry);
  if (offset == 0) return nullptr;
  check(verifier_of(file_).VerifyFieldStruct(raw(table_), offset, size, 1));
  return table_ + offset;
}

const std::byte* FlatTable::follow(const std::byte* link) const {
  const flatbuffers::uoffset_t offset = verifier_of(file_).VerifyOffset(link - file_.data());
  check(offset != 0);
  return link + offset;
}

Bytes FlatTable::bytes(int field, size_t item_size) const {
  const std::byte* link = scalar_at(field, kLinkSize);
  if (!link) return {};
  const std::byte* vector = follow(link);
  size_t end = 0;
  check(verifier_of(file_).VerifyVectorOrString(raw(vector), item_size, &end));
  return {vector + kLinkSize, file_.data() + end};
}

std::string_view FlatTable::string(int field) const {
  const Bytes letters = spend(bytes(field));
  return {reinterpret_cast<const char*>(letters.data()), letters.size()};
}

FlatTable FlatTable::table(int field) const {
  const std::byte* link = scalar_at(field, kLinkSize);
  return link ? at(link) : FlatTable();
}

std::vector<FlatTable> FlatTable::tables(int field) const {
  const Bytes links = spend(bytes(field, kLinkSize));
  std::vector<FlatTable> items;
  for (size_t k = 0; k < links.size(); k += kLinkSize) items.push_back(at(&links[k]));
  return items;
}

Tensor stored_tensor(const ElementType& type, const Shape& shape, Bytes data,
                     const std::shared_ptr<const void>& owner) {
  const DataType stored = type.data_type();
  const size_t size = byte_size(stored, element_count(shape));
  // Padding is harmless, except that a longer buffer of 4-bit numbers would mean another packing.
  require(bit_width(stored) < 8 ? data.size() == size : data.size() >= size, "it has ", data.size(), " bytes, but ",
          stored, shape, " takes ", size);
  if (size == 0) return {type, shape};
  const Tensor view(type, shape, const_cast<std::byte*>(data.data()), owner);
  return reinterpret_cast<uintptr_t>(view.data()) % byte_size(stored) == 0 ? view : view.clone();
}

}  // namespace ferrule
