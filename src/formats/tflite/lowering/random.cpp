#include "ops/random.h"

#include "formats/tflite/lowering.h"
#include "ops/compositions.h"

namespace ferrule::tflite {
namespace {

/// Two seeds of 0 ask for other numbers at every load.
RandomStream stream_of(const Lowering& op) {
  enum { kSeed, kSecondSeed };
  constexpr uint64_t kOddMixer = 0x9E3779B97F4A7C15;
  const FlatTable options = op.options(Options::Random);
  const uint64_t seed = options.get<uint64_t>(kSeed) * kOddMixer + options.get<uint64_t>(kSecondSeed);
  return seed == 0 ? RandomStream() : RandomStream(static_cast<uint32_t>(seed ^ seed >> 32));
}

template <Distribution Kind>
void lower_random(Lowering& op) {
  require(is_float(op.output_type().data_type()), "the output must be a float, not ", op.output_type());
  op.set_output(op.sizes_input(0).then(Random{Kind, stream_of(op)}));
}

void lower_multinomial(Lowering& op) {
  op.set_output(sample_classes(op.real_input(0), op.sizes_input(1), stream_of(op)));
}

constexpr std::string_view kOwnNumbers = "a seed repeats ferrule's numbers, not TFLite's";

constexpr OperatorRule kRules[] = {
    {"RANDOM_UNIFORM", lower_random<Distribution::Uniform>, kOwnNumbers},
    {"RANDOM_STANDARD_NORMAL", lower_random<Distribution::Normal>, kOwnNumbers},
    {"MULTINOMIAL", lower_multinomial, kOwnNumbers},
};

}  // namespace

OperatorRules random_rules() { return kRules; }

}  // namespace ferrule::tflite
