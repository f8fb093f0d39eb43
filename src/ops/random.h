#pragma once

#include <atomic>

#include "graph/op.h"

namespace ferrule {

/// A source of seeds, one for each evaluation. Copies share their place in it, so the runs of a model go on where the
/// last left off, whichever session makes them.
class RandomStream {
 public:
  /// Starts at a place that differs from load to load.
  RandomStream();
  explicit RandomStream(uint32_t seed);

  uint64_t next_seed() const { return next_->fetch_add(1); }
  bool operator==(const RandomStream&) const = default;
  friend void append(std::string& out, const RandomStream& /*stream*/) { out += "<stream>"; }

 private:
  std::shared_ptr<std::atomic<uint64_t>> next_;
};

/// `Uniform` is over [0, 1), and `Normal` has mean 0 and variance 1.
FERRULE_ENUM(Distribution, Uniform, Normal)

/// New float32 numbers in every run. Input: the shape.
struct Random {
  Distribution distribution{};
  RandomStream stream;
  static constexpr OpKind kKind = OpKind::Random;
  FERRULE_OP(Random, distribution, stream);
};

}  // namespace ferrule
