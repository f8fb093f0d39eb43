#include "tensor/dim.h"

#include "base/arithmetic.h"
#include "support/graphs.h"

namespace ferrule::testing {
namespace {

TEST(Dim, SimplifiesWhatShapeRulesCompute) {
  const Dim n = Dim::fresh();
  const Dim m = Dim::fresh();
  EXPECT_TRUE((n + 2 - 3) / 1 + 1 == n);
  EXPECT_TRUE(n * 12 / 4 == n * 3);
  EXPECT_TRUE(n * 12 / n == 12);
  EXPECT_TRUE(n + 5 - n == 5);
  EXPECT_TRUE(n * m == m * n);
  EXPECT_TRUE((n + 1) / 2 == (n + 1) / 2);
  EXPECT_FALSE(n / 2 * 2 == n);
  EXPECT_FALSE(n == m);
}

TEST(Dim, SymbolIsNoNumber) {
  EXPECT_THROW(Dim::fresh().number(), NeedsInputs);
  EXPECT_THROW(Dim::fresh() / 0, Error);
  EXPECT_FALSE(conflict(Dim::fresh(), 3));
  EXPECT_TRUE(conflict(2, 3));
}

TEST(Dim, EqualDimsAreEqualInEveryRun) {
  struct Expression {
    Dim dim;
    int64_t value;
  };
  for (int seed = 0; seed < 300; ++seed) {
    Random random(seed);
    std::vector<Expression> all{{1, 1}, {2, 2}, {3, 3}};
    for (int k = 0; k < 2; ++k) all.push_back({Dim::fresh(), random_int(random, 1, 9)});
    while (all.size() < 40) {
      const Expression a = all[random() % all.size()];
      const Expression b = all[random() % all.size()];
      const int64_t choice = random_int(random, 0, 3);
      if (choice == 0) all.push_back({a.dim + b.dim, a.value + b.value});
      if (choice == 1) all.push_back({a.dim - b.dim, a.value - b.value});
      if (choice == 2 && std::abs(a.value) < 100) all.push_back({a.dim * b.dim, a.value * b.value});
      if (choice == 3 && b.value != 0) all.push_back({a.dim / b.dim, floor_div(a.value, b.value)});
    }
    for (const Expression& a : all) {
      ASSERT_TRUE(!a.dim.known() || a.dim.number() == a.value) << "seed " << seed;
      for (const Expression& b : all) ASSERT_TRUE(a.dim != b.dim || a.value == b.value) << "seed " << seed;
    }
  }
}

TEST(Dim, Broadcasts) {
  const Dim n = Dim::fresh();
  const Dim m = Dim::fresh();
  EXPECT_TRUE(broadcast({n, 1, 3}, {4, 1}) == (Dims{n, 4, 3}));
  EXPECT_TRUE(broadcast({n, 5}, {5, m}) == (Dims{5, 5}));
  EXPECT_TRUE(broadcast({0}, {1}) == Dims{0});
  // Either may turn out to be 1.
  const Dim either = broadcast({n}, {m})[0];
  EXPECT_TRUE(either != n && either != m && !either.known());
  EXPECT_EQ(error_of([] { broadcast({2, 3}, {2}); }), "shapes [2, 3] and [2] do not broadcast");
}

}  // namespace
}  // namespace ferrule::testing
