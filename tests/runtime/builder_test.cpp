#include "ferrule/prepared_op.h"
#include "runtime/models.h"

namespace ferrule::testing {
namespace {

TEST(Builder, KnowsEachShapeAsItGoes) {
  Builder builder;
  const auto x = builder.input("x", kFloat, {Axis::kFree, 8, 8, 3});
  const auto y =
      builder.add(Conv{.window = {.strides = {2, 2}}}, {x, builder.constant(filled(kFloat, {5, 2, 2, 3}, 1))});
  EXPECT_EQ(y.shape(), (Shape{Axis::kFree, 4, 4, 5}));
  builder.output("y", y);
  EXPECT_TRUE(
      matches(Session(builder.build()).run({filled(kFloat, {2, 8, 8, 3}, 2)}), {filled(kFloat, {2, 4, 4, 5}, 24)}));
}

TEST(Builder, ReportsAMistakeAtItsCallAndCarriesOn) {
  Builder builder;
  const auto x = builder.input("x", kFloat, {2, 3});
  EXPECT_TRUE(fails_with([&] { builder.add(MatMul{}, {x, x}); }, "MatMul: cannot multiply matrices of shapes [2, 3]"));
  EXPECT_TRUE(fails_with([&] { builder.add(MatMul{}, {x}); }, "input 1 is missing"));
  EXPECT_TRUE(fails_with([&] { builder.add(Softmax{.axis = 2}, {x}); }, "axis 2"));
  EXPECT_TRUE(fails_with([&] { builder.add(kRelu, {x}, DataType::Bool); }, "is float32, not bool"));
  EXPECT_TRUE(fails_with([&] { builder.add(kRelu, {x}, {DataType::Int8, 0, 0}); }, "scale"));
  EXPECT_TRUE(fails_with([&] { builder.add(kRelu, {Builder().input("x", kFloat, {})}); }, "another builder"));
  EXPECT_TRUE(fails_with([&] { builder.input("x", kFloat, {}); }, "input 'x' already"));
  EXPECT_TRUE(fails_with([&] { builder.constant({}); }, "no memory"));
  EXPECT_TRUE(fails_with([&] { builder.build(); }, "no outputs"));
  builder.output("y", builder.add(kRelu, {x}));
  EXPECT_TRUE(matches(Session(builder.build()).run({filled(kFloat, {2, 3}, -1)}), {filled(kFloat, {2, 3}, 0)}));
}

TEST(Builder, AModelDependsOnNothingThatChangesLater) {
  Builder builder;
  float weight = 3;
  const auto x = builder.input("x", kFloat, {});
  const auto y = builder.add(Binary{BinaryKind::Mul}, {x, builder.constant({kFloat, {}, &weight})});
  builder.output("y", y);
  weight = 0;
  const Model first = builder.build();
  builder.output("x", x);
  builder.output("y again", y);
  const Model second = builder.build();
  builder = Builder();
  const Tensor two = floats({}, {2});
  const Tensor six = floats({}, {6});
  EXPECT_TRUE(matches(Session(first).run({two}), {six}));
  EXPECT_TRUE(matches(Session(second).run({two}), {six, two, six}));
}

TEST(PreparedOp, ReadsItsInputsAtEachRunAndItsConstantsOnce) {
  const Tensor x = floats({1, 2}, {1, 2});
  const Tensor weights = floats({2, 1}, {10, 100});
  PreparedOp product(MatMul{}, {x, PreparedOp::constant(weights)});
  product.run();
  EXPECT_TRUE(matches(product.output(), floats({1, 1}, {210})));
  x.data<float>()[0] = 3;
  weights.data<float>()[0] = 0;
  product.run();
  EXPECT_TRUE(matches(product.output(), floats({1, 1}, {230})));
}

TEST(PreparedOp, WritesToAViewInItsQuantisedType) {
  const Tensor x = tensor_of_reals({DataType::Int8, 0.5F, 0}, {2}, {1, -3});
  const ElementType type(DataType::Int8, 0.25F, 3);
  const Tensor whole = filled(type, {4}, 7).clone();
  PreparedOp(Binary{BinaryKind::Add}, {x, x}, {whole.slice(0, 0, 2, 2)}).run();
  EXPECT_TRUE(matches(whole, tensor_of_reals(type, {4}, {2, 7, -6, 7})));
}

TEST(PreparedOp, RefusesWhatItCannotPrepare) {
  const Tensor x = floats({2}, {1, 2});
  const Tensor shape = int64s({1}, {2});
  EXPECT_TRUE(fails_with([&] { PreparedOp(kRelu, {x}, {Tensor(kFloat, {3})}); }, "has shape [2], not [3]"));
  EXPECT_TRUE(fails_with([&] { PreparedOp(kRelu, {x}, {x, x}); }, "1 outputs, not 2"));
  EXPECT_TRUE(fails_with([&] { PreparedOp(Expand{}, {floats({}, {1}), shape}); }, "must therefore be a constant"));
}

}  // namespace
}  // namespace ferrule::testing
