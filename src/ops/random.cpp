#include "ops/random.h"

#include <algorithm>
#include <random>

#include "graph/define_op.h"

namespace ferrule {

RandomStream::RandomStream() : RandomStream(std::random_device()()) {}

// The low half counts evaluations, so streams with different seeds do not meet.
RandomStream::RandomStream(uint32_t seed) : next_(std::make_shared<std::atomic<uint64_t>>(uint64_t{seed} << 32)) {}

void Random::infer(Inference& in) const {
  const Dims shape(in.sizes(0));
  for (const Dim& size : shape) require(!size.known() || size.number() >= 0, "shape ", shape, " has a negative size");
  in.output(DataType::Float32, shape);
}

void Random::evaluate(const Evaluation& io) const {
  std::mt19937_64 bits(stream.next_seed());
  std::normal_distribution<float> normal;
  std::generate_n(io.output().data<float>(), io.output().size(), [&] {
    // The 24 bits that a float holds; std::uniform_real_distribution may round up to 1.
    return distribution == Distribution::Normal ? normal(bits) : static_cast<float>(bits() >> 40) * 0x1p-24F;
  });
}

FERRULE_DEFINE_OP(Random);

}  // namespace ferrule
