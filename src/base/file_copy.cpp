#include "base/file_copy.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>

#include "base/memory.h"
#include "base/system/pages.h"
#include "base/thread_pool.h"

namespace ferrule {
namespace {

/// A piece is hashed just after it is read, while the smallest second-level caches still hold it.
constexpr size_t kPiece = 128 << 10;
/// A smaller file is kept whole: that costs little, and then nothing ever needs the file again.
constexpr size_t kLargeFile = 2 << 20;

/// One to one in each argument, so a change to one word always shows. The factor is 2^64 over the golden ratio.
uint64_t absorb(uint64_t hash, uint64_t word) { return std::rotl((hash ^ word) * 0x9E3779B97F4A7C15, 29); }

/// The fingerprint is the sum of these, so pieces may come in any order. Every load pays for it, and its four
/// independent chains are several times as fast as std::hash, which also differs from one library to the next.
uint64_t hash_of_piece(std::span<const std::byte> whole, size_t offset) {
  const std::span<const std::byte> piece = whole.subspan(offset, std::min(kPiece, whole.size() - offset));
  std::array<uint64_t, 4> chains{1, 2, 3, 4};
  const auto take = [&](const std::byte* from, size_t count) {
    std::array<uint64_t, 4> words{};
    std::memcpy(words.data(), from, count);
    chains = {absorb(chains[0], words[0]), absorb(chains[1], words[1]), absorb(chains[2], words[2]),
              absorb(chains[3], words[3])};
  };
  size_t done = 0;
  for (; done + sizeof chains <= piece.size(); done += sizeof chains) take(&piece[done], sizeof chains);
  take(piece.data() + done, piece.size() - done);
  uint64_t hash = offset + piece.size();
  for (const uint64_t chain : chains) hash = absorb(absorb(hash, chain), 0);
  return hash;
}

}  // namespace

uint64_t fingerprint_of(std::span<const std::byte> bytes) {
  uint64_t sum = 0;
  for (size_t offset = 0; offset < bytes.size(); offset += kPiece) sum += hash_of_piece(bytes, offset);
  return sum;
}

FileCopy::FileCopy(const InputFile& file, int threads)
    : size_(file.size()), memory_(is_large() ? allocate_pages(size_) : allocate(size_)) {
  std::atomic<uint64_t> sum = 0;
  const auto pieces = static_cast<int64_t>((size_ + kPiece - 1) / kPiece);
  parallel_for(is_large() ? threads : 1, pieces, [&](int64_t piece, int /*thread*/) {
    const size_t offset = piece * kPiece;
    file.read(offset, {memory_.get() + offset, std::min(kPiece, size_ - offset)});
    sum += hash_of_piece(bytes(), offset);
  });
  fingerprint_ = sum;
}

bool FileCopy::is_large() const { return size_ > kLargeFile; }

void FileCopy::discard(std::span<const std::byte> range) {
  const size_t offset = reinterpret_cast<uintptr_t>(range.data()) - reinterpret_cast<uintptr_t>(memory_.get());
  if (!is_large() || offset >= size_ || range.size() > size_ - offset) return;
  if (is_whole_) allow_huge_pages({memory_.get(), size_}, false);
  if (discard_pages({memory_.get() + offset, range.size()})) is_whole_ = false;
}

}  // namespace ferrule
