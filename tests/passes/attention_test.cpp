#include "ferrule/ops/attention.h"

#include "ferrule/ops/normalization.h"
#include "trial.h"

namespace ferrule::testing {
namespace {

using enum BinaryKind;
using enum UnaryKind;

constexpr double kLowest = std::numeric_limits<float>::lowest();

/// [batch, heads, tokens, depth], with a free batch and a free number of tokens.
Term heads(Sketch& s, int64_t count = 4, int64_t tokens = 5) { return s.input({3, count, tokens, 8}, {0, 2}); }

Term scores_of(Term q, Term k) { return q.matmul(k.move_axis(-1, -2)); }
Term softmax(Term x, int64_t axis = -1) { return x.then(Softmax{x.axis(axis)}); }

/// The operators that remain of attention whose weights follow from the scores by `weigh`.
Canonical attention(const std::function<Term(Sketch&, Term)>& weigh) {
  return canonical([&](Sketch& s) {
    const auto operand = [&] { return s.input({3, 4, 5, 8}, {0}); };
    const Term q = operand();
    const Term weights = weigh(s, scores_of(q, operand()));
    return weights.matmul(operand());
  });
}

/// True where the key is at most `ahead` places after the query.
Term visible(Sketch& s, double ahead = 0) {
  const Term places = s.constant(floats({5}, {0, 1, 2, 3, 4}));
  return places.binary(LessEqual, places.unsqueeze({1}) + ahead);
}

TEST(Attention, ScalesAndMasksInAnyOrder) {
  EXPECT_EQ(attention([](Sketch& s, Term x) {
              return softmax(x / 2.8 + s.input({3, 1, 1, 5}, {0}));
            }).operators,
            "Attention");
  EXPECT_EQ(attention([](Sketch& s, Term x) {
              return softmax((s.weights({4, 5, 5}) + x) * 0.5);
            }).operators,
            "Attention");
  EXPECT_EQ(attention([](Sketch& s, Term x) {
              return softmax(s.input({5, 5}).binary(Less, 0).select(x.scalar(kLowest), x) + s.input({5}));
            }).operators,
            "Less Not Attention");
}

TEST(Attention, ATriangularMaskIsAFlag) {
  const auto masked = [](double ahead, double fill) {
    return attention([&](Sketch& s, Term x) { return softmax(visible(s, ahead).select(x, x.scalar(fill))); });
  };
  EXPECT_TRUE(masked(0, kLowest).first<Attention>().as<Attention>()->causal);
  EXPECT_FALSE(masked(1, kLowest).first<Attention>().as<Attention>()->causal);
  EXPECT_EQ(masked(0, -1e4).operators, "Attention");
  // The first query sees nothing, and then weighs all keys alike.
  EXPECT_EQ(masked(-1, -1e4).operators, "Attention");
  EXPECT_EQ(masked(0, -1).operators, "Attention");
}

TEST(Attention, ACausalMaskOfFreeLengthIsNeverBuilt) {
  const auto masked = [](bool adds) {
    return canonical([&](Sketch& s) {
      const Term x = heads(s);
      const Term places = x.size(2).range();
      const Term seen = places.binary(LessEqual, places.unsqueeze({1}));
      const Term scores = scores_of(x, x);
      const Term hidden = x.scalar(-kInfinity);
      return softmax(adds ? scores + seen.select(x.scalar(0), hidden) : seen.select(scores, hidden)).matmul(x);
    });
  };
  for (const bool adds : {false, true}) {
    EXPECT_EQ(masked(adds).operators, "Attention");
    EXPECT_TRUE(masked(adds).first<Attention>().as<Attention>()->causal);
  }
}

TEST(Attention, TwoFillsInARow) {
  const auto filled_twice = [](double first, double second) {
    return attention([&](Sketch& s, Term x) {
      const Term padded = s.input({3, 1, 1, 5}, {0}).binary(Less, 0.5);
      return softmax(padded.select(x.scalar(second), visible(s).select(x, x.scalar(first))));
    });
  };
  EXPECT_EQ(filled_twice(kLowest, kLowest).count("Attention"), 1);
  // A row that sees nothing then tells the two kinds of hidden key apart.
  EXPECT_EQ(filled_twice(-1e4, -1e9).count("Select"), 2);
}

TEST(Attention, BatchesBroadcast) {
  for (const int64_t lone : {0, 1, 2}) {
    const Canonical result = canonical([&](Sketch& s) {
      std::array<Term, 3> qkv;
      for (int64_t k = 0; k < 3; ++k) qkv[k] = s.input({k == lone ? 1 : 3, 4, 5, 8}, {0});
      return softmax(scores_of(qkv[0], qkv[1])).matmul(qkv[2]);
    });
    EXPECT_EQ(result.operators, "Attention");
  }
}

TEST(Attention, RowsThatSeeNothingAreClearedAsInPyTorch) {
  EXPECT_EQ(attention([](Sketch& s, Term x) {
              const Term weights = softmax(x + visible(s, -1).select(x.scalar(0), x.scalar(-kInfinity)));
              return weights.unary(IsNan).select(x.scalar(0), weights);
            }).operators,
            "Attention");
}

TEST(Attention, NearMissesStay) {
  EXPECT_EQ(attention([](Sketch&, Term x) { return softmax(x, 2); }).count("Attention"), 0);
  EXPECT_EQ(attention([](Sketch& s, Term x) { return s.keep(softmax(x)); }).count("Attention"), 0);
  EXPECT_EQ(attention([](Sketch& s, Term x) { return softmax(s.keep(x)); }).count("Attention"), 0);
  EXPECT_EQ(attention([](Sketch& s, Term x) { return softmax(x + s.input({2, 1, 1, 1, 5})); }).count("Attention"), 0);
}

TEST(Attention, HeadsThatAreJoinedWithTheBatch) {
  EXPECT_EQ(operators_of([](Sketch& s) {
              const auto joined = [&] { return heads(s).flatten(0, 2); };
              const Term q = joined();
              const Term scores = scores_of(q, joined()).unflatten(0, {-1, 4});
              const Term weights = softmax((scores + s.input({3, 1, 5, 5}, {0, 2, 3})).flatten(0, 2));
              return weights.matmul(joined());
            }),
            "Attention");
}

TEST(Attention, GroupedHeadsWithACache) {
  const auto grouped = [](int64_t copies_axis) {
    return operators_of([&](Sketch& s) {
      const auto cached = [&] {
        const Term past = heads(s, 2, 7);
        const Term x = s.keep(past.concat(2, {heads(s, 2)}));
        const Term split = x.unsqueeze({copies_axis});
        // PyTorch's expand, which takes -1 for "as it is".
        const Term sizes = x.size(0).concat(0, {x.ints({2, 2}), x.sizes(2, 4)});
        const Term target = sizes.binary(Equal, x.ints(Ints(5, -1))).select(x.ints(Ints(5, 1)), sizes);
        return split.expand(target).reshape(x.size(0).concat(0, {x.ints({4}), x.sizes(2, 4)}));
      };
      const Term q = heads(s) * 0.5;
      const Term weights = softmax(scores_of(q, cached() * 0.5));
      return weights.matmul(cached());
    });
  };
  EXPECT_EQ(grouped(2), "Concat Concat Attention");
  EXPECT_EQ(grouped(1), "Concat Concat Expand Expand Attention");
}

TEST(Attention, MeasuringTheScoresDoesNotKeepThem) {
  EXPECT_EQ(operators_of([](Sketch& s) {
              const Term x = heads(s);
              const Term scores = scores_of(x, x);
              return softmax(scores + scores.size(3).range().cast(DataType::Float32)).matmul(x);
            }),
            "Range Cast Attention");
}

Term swapped_halves(Term x) { return x.slice(-1, 4, 8).unary(Neg).concat(-1, {x.slice(-1, 0, 4)}); }

TEST(Rotary, TablesAsWideAsTheRowsMustRepeat) {
  const auto rotated = [](bool repeats) {
    const auto recipe = [&](Sketch& s) {
      const Term half = s.input({5, 4}, {0});
      const Term angles = half.concat(1, {repeats ? half : half * 2.0});
      const Term x = heads(s);
      return x * angles.unary(Cos).with_rank(4) + swapped_halves(x) * angles.unary(Sin);
    };
    return canonical(recipe).count("Rotary");
  };
  EXPECT_EQ(rotated(true), 1);
  EXPECT_EQ(rotated(false), 0);
}

TEST(Rotary, AConstantTableAndAPartOfEachRow) {
  EXPECT_EQ(
      operators_of([](Sketch& s) {
        const Term half = s.weights({5, 4});
        const Term angles = half.concat(1, {half});
        const Term x = s.input({2, 5, 12});
        const Term front = x.slice(-1, 0, 8);
        return (front * angles.unary(Cos) + swapped_halves(front) * angles.unary(Sin)).concat(-1, {x.slice(-1, 8, 12)});
      }),
      "Rotary");
}

TEST(Rotary, Neighbours) {
  const auto rotated = [](BinaryKind second_step) {
    const auto recipe = [&](Sketch& s) {
      const Term x = heads(s);
      const Term cos = s.input({5, 4}, {0});
      const Term sin = s.input({5, 4}, {0});
      const Term even = x.slice(-1, 0, 8, 2);
      const Term odd = x.slice(-1, 1, 8, 2);
      const Term second = (even * sin).binary(second_step, odd * cos);
      return (even * cos - odd * sin).unsqueeze({-1}).concat(-1, {second.unsqueeze({-1})}).flatten(3, 5);
    };
    return canonical(recipe).count("Rotary");
  };
  EXPECT_EQ(rotated(Add), 1);
  EXPECT_EQ(rotated(Sub), 0);
}

}  // namespace
}  // namespace ferrule::testing
