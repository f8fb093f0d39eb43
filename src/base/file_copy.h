#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "base/system/input_file.h"

namespace ferrule {

/// Tells one content from another, by accident though not by design. Pickles hold it, so it must never change.
uint64_t fingerprint_of(std::span<const std::byte> bytes);

/// A file's bytes in the process's own memory, where no later change to the file can reach them.
class FileCopy {
 public:
  FileCopy(const InputFile& file, int threads);

  std::span<const std::byte> bytes() const { return {memory_.get(), size_}; }
  /// Of the bytes as they were read.
  uint64_t fingerprint() const { return fingerprint_; }

  /// Whether the file is large enough for `discard` to give anything back.
  bool is_large() const;
  /// Gives the system back the pages that lie within `range`, if this copy holds it. They then read as zeros.
  void discard(std::span<const std::byte> range);
  bool is_whole() const { return is_whole_; }

 private:
  size_t size_;
  std::shared_ptr<std::byte> memory_;
  uint64_t fingerprint_ = 0;
  bool is_whole_ = true;
};

}  // namespace ferrule
