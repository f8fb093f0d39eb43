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

thread_local std::optional<uint64_t> bytes_allowed;

const uint8_t* raw(const std::byte* bytes) { return reinterpret_cast<const uint8_t*>(bytes); }
flatbuffers::Verifier verifier_of(Bytes file) { return {raw(file.data()), file.size()}; }
void check(bool verified) { require(verified, "the file is truncated or damaged: an offset in it is out of bounds"); }

}  // namespace

ReadingAllowance::ReadingAllowance(Bytes file) {
  constexpr uint64_t kRereads = 16;
  constexpr uint64_t kLeast = 1 << 20;
  bytes_allowed = kLeast + kRereads * file.size();
}

ReadingAllowance::~ReadingAllowance() { bytes_allowed.reset(); }

Bytes ReadingAllowance::spend(Bytes bytes) {
  if (!bytes_allowed) return bytes;
  require(bytes.size() <= *bytes_allowed, "the file is damaged: its tables describe far more than it holds");
  *bytes_allowed -= bytes.size();
  return bytes;
}

FlatTable FlatTable::root_of(Bytes file) {
  // Tables lie in the first 2 GB. Only weights lie beyond.
  FlatTable start;
  start.file_ = file.first(std::min<size_t>(file.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  return {start.file_, start.follow(file.data())};
}

FlatTable::FlatTable(Bytes file, const std::byte* table) : file_(file), table_(table) {
  check(verifier_of(file).VerifyTableStart(raw(table)));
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
  const Bytes letters = ReadingAllowance::spend(bytes(field));
  return {reinterpret_cast<const char*>(letters.data()), letters.size()};
}

FlatTable FlatTable::table(int field) const {
  const std::byte* link = scalar_at(field, kLinkSize);
  return link ? FlatTable(file_, follow(link)) : FlatTable();
}

std::vector<FlatTable> FlatTable::tables(int field) const {
  const Bytes links = ReadingAllowance::spend(bytes(field, kLinkSize));
  std::vector<FlatTable> items;
  for (size_t at = 0; at < links.size(); at += kLinkSize) items.push_back({file_, follow(&links[at])});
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
