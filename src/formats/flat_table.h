#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ferrule/tensor.h"

namespace ferrule {

using Bytes = std::span<const std::byte>;

/// A FlatBuffers table whose fields are read by their numbers in the schema. Each read is verified as it is made, and
/// fails if it would leave the file. An absent table has every field absent.
class FlatTable {
 public:
  FlatTable() = default;
  /// Tables may share their lists, so a small file can describe a vast amount. The lists and strings that are read
  /// through the root and the tables below it may add up to only so many times the size of the file.
  static FlatTable root_of(Bytes file);
  /// Counts bytes against that allowance, and returns them.
  Bytes spend(Bytes bytes) const;
  /// Ends the counting, for the tables that are kept to be read again, by any number of threads.
  void lift_allowance() const { allowance_->reset(); }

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
    const Bytes source = spend(bytes(field, sizeof(Stored)));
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
  /// The table that the offset stored at `link` leads to.
  FlatTable at(const std::byte* link) const;
  const std::byte* scalar_at(int field, size_t size) const;
  /// Where the offset stored at `link` leads.
  const std::byte* follow(const std::byte* link) const;

  Bytes file_;
  std::shared_ptr<std::optional<uint64_t>> allowance_;
  const std::byte* table_ = nullptr;
};

/// The elements that a file stores: a view that keeps `owner` alive, or a copy if they are not aligned.
Tensor stored_tensor(const ElementType& type, const Shape& shape, Bytes data, const std::shared_ptr<const void>& owner);

}  // namespace ferrule
