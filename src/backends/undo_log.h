#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <vector>

namespace ferrule {

/// What the steps of a run have overwritten in states that they update in place, so that a run which fails changes
/// none.
///
///   | old bytes | where they were | old bytes | where they were | ...
class UndoLog {
 public:
  /// Undoes what was saved while it lived, unless it is committed.
  class Transaction {
   public:
    explicit Transaction(UndoLog& log) : log_(log) {}
    Transaction(const Transaction&) = delete;
    Transaction& operator=(const Transaction&) = delete;
    ~Transaction() { log_.undo(); }
    void commit() { log_.records_.clear(); }

   private:
    UndoLog& log_;
  };

  /// What it takes to save `count` pieces of `bytes` each.
  static size_t bytes_for(size_t count, size_t bytes) { return count * (bytes + sizeof(Piece)); }
  /// After this, saving so much allocates nothing.
  void expect(size_t bytes) { records_.reserve(records_.size() + bytes); }

  void save(std::byte* memory, size_t bytes) {
    const size_t start = records_.size();
    records_.resize(start + bytes_for(1, bytes));
    const Piece piece{memory, bytes};
    std::copy_n(memory, bytes, &records_[start]);
    std::memcpy(&records_[start + bytes], &piece, sizeof piece);
  }

 private:
  struct Piece {
    std::byte* memory;
    size_t bytes;
  };

  /// The latest first, as a place may have been written twice.
  void undo() noexcept {
    for (size_t end = records_.size(); end > 0;) {
      Piece piece{};
      std::memcpy(&piece, &records_[end - sizeof piece], sizeof piece);
      end -= bytes_for(1, piece.bytes);
      std::copy_n(&records_[end], piece.bytes, piece.memory);
    }
    records_.clear();
  }

  std::vector<std::byte> records_;
};

}  // namespace ferrule
