#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "ferrule/tensor.h"

namespace ferrule {

using Bytes = std::span<const std::byte>;

/// Tables may share their lists, so a small file can describe a vast amount. While one of these lives, the lists and
/// strings that the thread reads may add up to only so many times the size of the file.
class ReadingAllowance {
 public:
  explicit ReadingAllowance(Bytes file);
  ~ReadingAllowance();
  ReadingAllowance(const ReadingAllowance&) = delete;
  ReadingAllowance& operator=(const ReadingAllowance&) = delete;

  /// Counts the bytes, and returns them.
  static Bytes spend(Bytes bytes);
};

/// A FlatBuffers table whose fields are read by their numbers in the schema. Each read is verified as it is made, and
/// fails if it would leave the file. An absent table has every field absent.
class FlatTable {
 public:
  FlatTable() = default;
  static FlatTable root_of(Bytes file);

  explicit operator bool() const { return table_ != nullptr; }
  bool has(int field) const { return scalar_at(field, 1) != nullptr; }

  template <class T>
  T get(int field, T absent = {}) const {
    if (const std::byte* source = scalar_at(field, sizeof(T))) std::memcpy(&absent, source, sizeof(T));
    return absent;
  }
  int64_t integer(int field, int32_t absent = 0) const { return get<int32_t>(field, absent); }
  bool flag(int field, bool absent = false) const { return get<uint8_t>(field, absent) != 0; }

  /// A vector of `Stored`, widened to `T`.
  template <class Stored, class T = Stored>
  std::vector<T> list(int field) const {
    const Bytes source = ReadingAllowance::spend(bytes(field, sizeof(Stored)));
    std::vector<T> items(source.size() / sizeof(Stored));
    for (size_t i = 0; i < items.size(); ++i) {
      Stored item;
      std::memcpy(&item, source.data() + i * sizeof(Stored), sizeof(Stored));
      items[i] = item;
    }
    return items;
  }
  std::vector<int64_t> integers(int field) const { return list<int32_t, int64_t>(field); }
  /// A vector's storage, in place.
  Bytes bytes(int field, size_t item_size = 1) const;
  std::string_view string(int field) const;

  FlatTable table(int field) const;
  std::vector<FlatTable> tables(int field) const;

 private:
  FlatTable(Bytes file, const std::byte* table);
  const std::byte* scalar_at(int field, size_t size) const;
  /// Where the offset stored at `link` leads.
  const std::byte* follow(const std::byte* link) const;

  Bytes file_;
  const std::byte* table_ = nullptr;
};

/// The elements that a file stores: a view that keeps `owner` alive, or a copy if they are not aligned.
Tensor stored_tensor(const ElementType& type, const Shape& shape, Bytes data, const std::shared_ptr<const void>& owner);

}  // namespace ferrule
