#include "ferrule/ops/indexing.h"
#include "ferrule/ops/movement.h"
#include "ops/convolution.h"
#include "ops/pooling.h"
#include "ops/product.h"
#include "passes/passes.h"
#include "trial.h"

namespace ferrule::testing {
namespace {

using enum UnaryKind;

Term conv_last(Sketch& s, Term x) { return x.then(Conv{}, {s.weights({4, 3, 3, x.dim(3).number()})}); }

Term padded(Term x, const Ints& widths, Value* fill = nullptr) { return x.then(Pad{{1, 2}}, {x.ints(widths), fill}); }

TEST(Folding, ConstantsTwinsAndNoOpsGo) {
  EXPECT_EQ(operators_of([](Sketch& s) {
              const Term x = s.input({20, 30});
              const Term same = (x * x.scalar(1)).reshape(Ints{600}).reshape(Ints{20, 30});
              return (x.unary(Exp) + same.unary(Exp)) * s.weights({20, 30}).unary(Tanh);
            }),
            "Exp Add Mul");
}

TEST(Folding, ANeutralOperandThatBroadcastsStays) {
  EXPECT_EQ(operators_of([](Sketch& s) { return s.input({3}) * s.constant(filled({}, {2, 3}, 1)); }), "Mul");
}

TEST(Folding, ABatchNormLeavesTheWeightsWhereTheyAre) {
  Random random(2);
  const Tensor filter = random_tensor(random, {}, {4, 3, 3, 3});
  const Canonical result = canonical([&](Sketch& s) {
    const Term y = s.input({1, 5, 5, 3}).then(Conv{}, {s.constant(filter).channels_last()});
    return y * s.constant(floats({4}, {1, -2, 0, 3})) + 1.0;
  });
  EXPECT_EQ(result.operators, "Conv");
  EXPECT_EQ(result.first<Conv>().input(kWeights)->data.storage(), filter.storage());
}

TEST(Folding, OnlyWorkOnEachChannelOfAnUnsharedResultFolds) {
  const auto scaled = [](const Shape& shape, bool shared) {
    return operators_of([&](Sketch& s) {
      const Term y = conv_last(s, s.input({1, 6, 6, 3}));
      return (shared ? s.keep(y) : y) * s.weights(shape) - s.weights(shape);
    });
  };
  EXPECT_EQ(scaled({4}, false), "Conv");
  EXPECT_EQ(scaled({4, 1}, false), "Conv Mul Sub");
  EXPECT_EQ(scaled({4}, true), "Conv Mul Sub");
}

TEST(Folding, ABiasFoldsThroughAReshapeThatKeepsItsChannels) {
  const auto biased = [](const Shape& shape) {
    return operators_of([&](Sketch& s) {
      return s.input({4, 8}).matmul(s.weights({8, 4})).reshape({2, 2, 2, 2}) + s.weights(shape);
    });
  };
  EXPECT_EQ(biased({1, 2, 2}), "MatMul");
  EXPECT_EQ(biased({2, 1, 2}), "MatMul Add");
}

TEST(Folding, OnlyZerosFoldIntoAWindow) {
  const auto before_conv = [](const Ints& widths, double fill) {
    return operators_of([&](Sketch& s) {
      const Term x = s.input({1, 6, 6, 3});
      return conv_last(s, padded(x, widths, x.scalar(fill)));
    });
  };
  EXPECT_EQ(before_conv({1, 0, 2, 1}, 0), "Conv");
  EXPECT_EQ(before_conv({1, 0, 2, 1}, 1), "Pad Conv");
  EXPECT_EQ(before_conv({1, -1, 2, 1}, 0), "Pad Conv");

  const Pool largest{PoolKind::Max, {3, 3}};
  EXPECT_EQ(operators_of([&](Sketch& s) {
              return padded(s.input({1, 6, 6, 3}), {1, 1, 1, 1}).then(largest);
            }),
            "Pad Pool");
  EXPECT_EQ(operators_of([&](Sketch& s) {
              return padded(s.input({1, 6, 6, 3}).then(kRelu), {1, 1, 1, 1}).then(largest);
            }),
            "Clamp Pool");
}

TEST(Folding, AQuantizedTypeMayShowThatZerosNeverWinAMaximum) {
  const auto pooled = [](int32_t zero_point) {
    return operators_of([&](Sketch& s) {
      const Term x = s.input({1, 6, 6, 3}, {}, {DataType::Int8, 0.5F, zero_point});
      return padded(x, {1, 1, 1, 1}).then(Pool{PoolKind::Max, {3, 3}});
    });
  };
  EXPECT_EQ(pooled(-128), "qPool");
  EXPECT_EQ(pooled(100), "qPad qPool");
}

TEST(Folding, APoolOverEverythingIsAReduction) {
  const auto pooled = [](int64_t size) {
    return operators_of([&](Sketch& s) {
      return s.input({1, size, size, 3}).then(Pool{PoolKind::Average, {4, 4}, {{4, 4}}});
    });
  };
  EXPECT_EQ(pooled(4), "Reduce");
  EXPECT_EQ(pooled(5), "Pool");
}

TEST(Folding, AProductKeepsTheAxesOfItsRows) {
  const auto reshapes = [](int64_t first, int64_t second) {
    const Canonical result = canonical([&](Sketch& s) {
      const Term x = s.input({2, 3, 8}, {0, 1});
      const Term y = x.reshape({-1, 8}).matmul(s.weights({8, 4}));
      return y.reshape(x.size(first).concat(0, {x.size(second), x.ints({4})}));
    });
    return result.graph.node_count() > 1;
  };
  EXPECT_FALSE(reshapes(0, 1));
  EXPECT_TRUE(reshapes(1, 0));
}

TEST(Sizes, AMinusOneInTheDataIsNotTakenForASize) {
  EXPECT_EQ(operators_of([](Sketch& s) {
              const Term minus_one = (s.input({1}) * s.constant(floats({1}, {0})) - 1.0).cast(DataType::Int64);
              const Term x = s.input({4, 6}).reshape(minus_one.concat(0, {minus_one.ints({3})}));
              return x.sizes().cast(DataType::Float32);
            }),
            "Mul Sub Cast Cast");
}

TEST(Slices, EvenlySpacedIndicesAreAView) {
  const auto gathered = [](const Tensor& indices) {
    return operators_of([&](Sketch& s) { return s.input({2, 7, 3}).gather(1, s.constant(indices)); });
  };
  EXPECT_EQ(gathered(int64s({}, {-1})), "Slice");
  EXPECT_EQ(gathered(int64s({3}, {1, 3, -2})), "Slice");
  EXPECT_EQ(gathered(int64s({3}, {1, 3, 4})), "Gather");
  EXPECT_EQ(gathered(int64s({2}, {1, 1})), "Gather");
}

TEST(Slices, ATileOfSingleElementsIsAView) {
  const auto tiled = [](const Ints& copies) {
    return operators_of([&](Sketch& s) {
      const Term x = s.input({1, 3});
      return x.then(Tile{}, {x.ints(copies)});
    });
  };
  EXPECT_EQ(tiled({4, 1}), "Expand");
  EXPECT_EQ(tiled({4, 3}), "Tile");
}

TEST(Folding, OneHotRowsPickRowsOfTheWeights) {
  const auto embedded = [](const Ints& positions) {
    return operators_of([&](Sketch& s) {
      const Term indices = (s.input({40, 1}) * 6.0).cast(DataType::Int64);
      const Term rows = indices.binary(BinaryKind::Equal, indices.ints(positions)).cast(DataType::Float32);
      return rows.matmul(s.weights({4, 3})) + s.weights({3});
    });
  };
  EXPECT_EQ(embedded({0, 1, 2, 3}), "Mul Cast Clamp Gather");
  EXPECT_EQ(embedded({1, 2, 3, 4}), "Mul Cast Equal Cast MatMul");
}

TEST(Slices, AssignmentsToRangesJoinIntoOneConcat) {
  const auto assigned = [](const Ints& first_indices) {
    return operators_of([&](Sketch& s) {
      const auto assign = [&](Term x, const Ints& indices, Term y) {
        return x.then(ScatterNd{}, {s.constant(int64s({2, 2, 2}, indices)), y});
      };
      const Term x = s.input({2, 4, 3});
      const Term y = assign(x, first_indices, s.input({2, 2, 3}));
      return assign(y, {0, 2, 0, 3, 1, 2, 1, 3}, y.slice(1, 2, 4).unary(Exp));
    });
  };
  EXPECT_EQ(assigned({0, 0, 0, 1, 1, 0, 1, 1}), "Slice Exp Concat");
  EXPECT_EQ(assigned({0, 0, 1, 0, 0, 1, 1, 1}), "ScatterNd Slice Slice Exp Concat");
}

TEST(HalfFloats, OnlyTheEndsAndTheWeightsStayNarrow) {
  const Canonical result = canonical(
      [](Sketch& s) {
        const Term y = s.input({2, 32}, {}, DataType::Float16).matmul(s.weights({32, 16}, DataType::Float16));
        return (y + s.weights({16}, DataType::Float16)).unary(Tanh);
      },
      5e-3);
  EXPECT_EQ(result.operators, "Cast MatMul Tanh Cast");
  EXPECT_EQ(result.graph.nodes()[1]->input(kWeights)->type, DataType::Float16);
}

TEST(HalfFloats, ATableIsGatheredAsItIsStored) {
  EXPECT_EQ(operators_of([](Sketch& s) {
              const Term rows = s.input({5}, {}, DataType::UInt8).cast(DataType::Int64);
              return s.weights({256, 8}, DataType::Float16).gather(0, rows).cast(DataType::Float32);
            }),
            "Cast Gather");
}

TEST(HalfFloats, RoundingThatTheModelAsksForStays) {
  EXPECT_EQ(operators_of([](Sketch& s) { return s.input({9}).cast(DataType::Float16).cast(DataType::Float32); }, 0),
            "Cast Cast");
}

TEST(Layouts, AVisionModelKeepsTransposesOnlyAtItsEnds) {
  for (const Ints& free_axes : {Ints{}, Ints{0, 2, 3}}) {
    const Canonical result = canonical([&](Sketch& s) {
      const Term x = s.conv(s.input({2, 3, 6, 5}, free_axes), 8, 3).then(kRelu);
      const Term excited = x * s.conv(x.reduce(ReduceKind::Mean, {2, 3}), 8).unary(Sigmoid);
      const Term joined = excited.slice(1, 0, 4).concat(1, {s.conv(excited.slice(1, 4, 8), 4)});
      return s.conv(joined + x, 4);
    });
    EXPECT_EQ(result.count("Transpose"), 2) << result.operators;
  }
}

TEST(Layouts, AChannelShuffleIsOneTranspose) {
  EXPECT_EQ(operators_of([](Sketch& s) {
              const Term x = s.conv(s.input({1, 5, 4, 3}).channels_first(), 6);
              const Term shuffled = x.reshape({1, 2, 3, 5, 4}).transpose({0, 2, 1, 3, 4}).reshape({1, 6, 5, 4});
              return (s.conv(shuffled.slice(1, 0, 3), 3) + shuffled.slice(1, 3, 6)).channels_last();
            }),
            "Conv Transpose Slice Conv Slice Add");
}

// A pass that is quadratic would take minutes.
TEST(Layouts, ADeepNetworkIsNoHarderThanAShallowOne) {
  constexpr size_t kBlocks = 3000;
  Sketch s;
  const Term first = s.input({1, 2, 3, 3});
  Term x = first;
  for (size_t block = 0; block < kBlocks; ++block) x = (s.conv(x, 2) * s.weights({2, 1, 1}) + first).then(kRelu) + x;
  s.keep(x);
  canonicalize(s.graph);
  EXPECT_EQ(s.graph.node_count(), 4 * kBlocks + 2);
}

}  // namespace
}  // namespace ferrule::testing
