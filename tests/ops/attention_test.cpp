#include "ferrule/ops/attention.h"

#include <cmath>
#include "ferrule/ops/elementwise.h"
#include "ferrule/ops/matmul.h"
#include "ferrule/ops/normalization.h"
#include "ops/outcomes.h"

namespace ferrule::testing {
namespace {

TEST(Attention, EqualsItsComposition) {
  Random random(1);
  const Tensor q = random_tensor(random, DataType::Float64, {2, 4, 3, 5});
  const Tensor k = random_tensor(random, DataType::Float64, {2, 2, 6, 5});
  const Tensor v = random_tensor(random, DataType::Float64, {2, 2, 6, 7});
  const Tensor mask = random_tensor(random, DataType::Float64, {2, 1, 1, 6});
  // The heads that share keys count as further queries.
  const Tensor scores = result_of(MatMul{}, {q.reshape({2, 2, 6, 5}), k.permute(Ints{0, 1, 3, 2})});
  const Tensor weights = result_of(Softmax{3}, {result_of(Binary{BinaryKind::Add}, {scores, mask})});
  EXPECT_TRUE(
      matches(result_of(Attention{}, {q, k, v, mask}), result_of(MatMul{}, {weights, v}).reshape({2, 4, 3, 7}), 1e-12));
}

TEST(Attention, AlignsTheCausalMaskWithTheLastKey) {
  const Tensor keys = counting({1, 1, 2, 1});
  const Tensors inputs{counting({1, 1, 3, 1}), keys, keys};
  EXPECT_TRUE(gives(Attention{0, true}, inputs, {1, 1, 3, 1}, {NAN, 1, 1.5}));
  EXPECT_TRUE(gives(Attention{0, true, true}, inputs, {1, 1, 3, 1}, {0, 1, 1.5}));
  EXPECT_TRUE(refuses(Attention{}, {counting({1, 3, 1, 1}), counting({1, 2, 1, 1}), counting({1, 2, 1, 1})},
                      "3 heads cannot share 2"));
}

TEST(Rotary, TurnsPairsAndKeepsTheRest) {
  const Tensors inputs{counting({1, 5}), float_list({0, -1}), float_list({1, 0})};
  EXPECT_TRUE(gives(Rotary{}, inputs, {1, 5}, {-3, -2, 1, -4, 5}));
  EXPECT_TRUE(gives(Rotary{true}, inputs, {1, 5}, {-2, 1, -3, -4, 5}));
  EXPECT_TRUE(refuses(Rotary{}, {counting({3}), inputs[1], inputs[2]}, "do not suit shape [3]"));
}

}  // namespace
}  // namespace ferrule::testing
