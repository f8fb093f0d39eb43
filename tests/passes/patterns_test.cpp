#include "ferrule/ops/normalization.h"
#include "trial.h"

namespace ferrule::testing {
namespace {

using enum BinaryKind;
using enum UnaryKind;

/// The operators that remain of a function of one tensor.
std::string spelled(const std::function<Term(Sketch&, Term)>& function) {
  return operators_of([&](Sketch& s) { return function(s, s.input({2, 6, 6}, {0})); });
}

std::string spelled(const std::function<Term(Term)>& function) {
  return spelled([&](Sketch& /*s*/, Term x) { return function(x); });
}

Term mean(Term x, int64_t axis = -1) { return x.reduce(ReduceKind::Mean, {axis}); }
Term relu6(Term x) { return x.then(Unary{Clamp, 0, 6}); }

TEST(Activations, GeluInAnyAssociation) {
  const auto gate = [](Term x) { return (x / 1.4142135).unary(Erf) + 1.0; };
  EXPECT_EQ(spelled([&](Term x) { return x * gate(x) * 0.5; }), "Gelu");
  EXPECT_EQ(spelled([&](Term x) { return (x * 0.5) * gate(x); }), "Gelu");
  EXPECT_EQ(spelled([&](Term x) { return (gate(x) * 0.5) * x; }), "Gelu");
  EXPECT_EQ(spelled([&](Term x) { return x * gate(x) * 0.25; }), "Gelu Mul");
  EXPECT_EQ(spelled([&](Term x) { return x * ((x / 1.4).unary(Erf) + 1.0) * 0.5; }), "Div Erf Add Mul Mul");
  EXPECT_EQ(spelled([&](Term x) { return x * (gate(x) + 1.0) * 0.5; }), "Div Erf Add Add Mul Mul");
  EXPECT_EQ(spelled([&](Term x) { return x.unary(Abs) * gate(x) * 0.5; }), "Abs Div Erf Add Mul Mul");
}

TEST(Activations, GeluWithTanh) {
  const auto gelu = [](Term x, Term inner) { return x * 0.5 * (inner.unary(Tanh) + 1.0); };
  EXPECT_EQ(spelled([&](Term x) { return gelu(x, (x + x.binary(Pow, 3) * 0.044715) * 0.7978846); }), "GeluTanh");
  EXPECT_EQ(spelled([&](Term x) { return gelu(x, x * 0.7978846 * (x * 0.044715 * x + 1.0)); }), "GeluTanh");
  EXPECT_EQ(spelled([&](Term x) { return gelu(x, (x + x.binary(Pow, 3) * 0.05) * 0.7978846); }),
            "Mul Pow Mul Add Mul Tanh Add Mul");
}

TEST(Activations, Silu) {
  EXPECT_EQ(spelled([](Term x) { return x.unary(Sigmoid) * x; }), "Silu");
  EXPECT_EQ(spelled([](Term x) { return x * (x * 1.702).unary(Sigmoid); }), "Mul Silu Mul");
  EXPECT_EQ(spelled([](Term x) { return x * (x + 1.0).unary(Sigmoid); }), "Add Sigmoid Mul");
  EXPECT_EQ(spelled([](Sketch& s, Term x) { return x * s.keep(x.unary(Sigmoid)); }), "Sigmoid Mul");
}

TEST(Activations, HardSwishAndHardSigmoid) {
  EXPECT_EQ(spelled([](Term x) { return x * relu6(x + 3.0) / 6.0; }), "HardSwish");
  EXPECT_EQ(spelled([](Term x) { return x * (relu6(x + 3.0) * 0.16666667); }), "HardSwish");
  EXPECT_EQ(spelled([](Term x) { return x * x.then(Unary{HardSigmoid, 0.2F, 0.5F}); }), "HardSigmoid Mul");
  EXPECT_EQ(spelled([](Term x) { return x * relu6(x + 2.0) / 6.0; }), "Add Clamp Mul Div");
  EXPECT_EQ(spelled([](Term x) { return relu6(x * 8.0 + 3.0) / 6.0; }), "HardSigmoid");
  EXPECT_EQ(spelled([](Term x) { return (x * 2.0 + 0.5).binary(Max, 0).binary(Min, 1); }), "HardSigmoid");
  EXPECT_EQ(spelled([](Term x) { return relu6(x + 3.0) / 5.0; }), "Add Clamp Div");
}

TEST(Activations, PRelu) {
  EXPECT_EQ(spelled([](Sketch& s, Term x) { return x.then(kRelu) + s.weights({6}) * x.unary(Neg).then(kRelu); }),
            "PRelu");
  EXPECT_EQ(spelled([](Sketch& s, Term x) { return x.then(kRelu) + s.weights({6}) * (x - x.unary(Abs)) * 0.5; }),
            "PRelu");
  EXPECT_EQ(spelled([](Sketch& s, Term x) { return x.binary(Less, 0).select(x * s.weights({6}), x); }), "PRelu");
  EXPECT_EQ(spelled([](Term x) { return x.then(kRelu) - x.unary(Neg).then(kRelu) * 0.1; }), "LeakyRelu");
  EXPECT_EQ(spelled([](Term x) { return x.binary(Max, x * 0.1); }), "LeakyRelu");
  EXPECT_EQ(spelled([](Term x) { return x.binary(Max, x * 1.5); }), "Mul Max");
  EXPECT_EQ(spelled([](Sketch& s, Term x) { return x.binary(Less, 0).select(x, x * s.weights({6})); }),
            "Less Mul Select");
}

Term layer_norm(Term x, int64_t variance_axis = -1, double power = 2) {
  const Term centered = x - mean(x);
  return centered / (mean(centered.binary(Pow, power), variance_axis) + 1e-3).unary(Sqrt);
}

TEST(Norms, AsPyTorchSpellsThem) {
  EXPECT_EQ(spelled([](Sketch& s, Term x) { return layer_norm(x) * s.weights({6}) + s.weights({6}); }), "Normalize");
  EXPECT_EQ(spelled([](Sketch& s, Term x) {
              return s.weights({6}) * (x * (x.scalar(1) / (mean(x.binary(Pow, 2)) + 1e-3).unary(Sqrt)));
            }),
            "Normalize");
}

TEST(Norms, AsTensorFlowSpellsThem) {
  EXPECT_EQ(spelled([](Sketch& s, Term x) {
              const Term factor = (mean(x.binary(SquaredDifference, mean(x))) + 1e-3).unary(Rsqrt) * s.weights({6});
              return x * factor + (s.weights({6}) - mean(x) * factor);
            }),
            "Normalize");
}

TEST(Norms, AsKerasSpellsThem) {
  EXPECT_EQ(spelled([](Term x) {
              const Term drift = mean(x - mean(x));
              const Term variance = mean(x.binary(SquaredDifference, mean(x))) - drift * drift;
              return (x - mean(x)) * (variance.then(kRelu) + 1e-3).unary(Rsqrt);
            }),
            "Normalize");
}

TEST(Norms, AsFlaxSpellsThem) {
  EXPECT_EQ(spelled([](Sketch& s, Term x) {
              const auto average = [](Term y) { return y.reduce(ReduceKind::Sum, {2}).squeeze({2}) / 6.0; };
              const Term variance = (average(x * x) - average(x) * average(x)).binary(Max, 0).unsqueeze({2});
              return (x - average(x).unsqueeze({2})) * ((variance + 1e-3).unary(Rsqrt) * s.weights({6}));
            }),
            "Normalize");
}

TEST(Norms, Softmax) {
  const auto softmax = [](Term x, int64_t axis) {
    const Term powers = (x - x.reduce(ReduceKind::Max, {2})).unary(Exp);
    return powers / powers.reduce(ReduceKind::Sum, {axis});
  };
  EXPECT_EQ(spelled([&](Term x) { return softmax(x, 2); }), "Softmax");
  EXPECT_EQ(spelled([&](Term x) { return softmax(x, 1); }), "Reduce Sub Exp Reduce Div");
}

TEST(Norms, NearMissesKeepTheirMeaning) {
  EXPECT_EQ(spelled([](Term x) { return x / mean(x * x).squeeze({2}).unsqueeze({1}).unary(Sqrt); }),
            "Mul Reduce Sqrt Div");
  EXPECT_EQ(spelled([](Term x) { return layer_norm(x, -1, 4); }), "Reduce Sub Pow Reduce Add Sqrt Div");
  // What remains is an RMS norm along the other axis.
  EXPECT_EQ(spelled([](Term x) { return layer_norm(x, 1); }), "Reduce Sub Normalize");
  EXPECT_EQ(spelled([](Sketch& s, Term x) { return layer_norm(x) * s.weights({6, 1}); }), "Normalize Mul");
  EXPECT_EQ(spelled([](Sketch& s, Term x) { return (layer_norm(x) + s.weights({6})) * s.weights({6}); }),
            "Normalize Mul");
}

}  // namespace
}  // namespace ferrule::testing
