#include "ferrule/tensor.h"

#include <algorithm>

#include "support/graphs.h"
#include "tensor/types.h"

namespace ferrule::testing {
namespace {

Tensor counting(const Shape& shape, DataType type = DataType::Int32) {
  return tensor_of_integers(type, shape, iota(0, element_count(shape)));
}

TEST(Tensor, DefaultIsNoTensor) {
  EXPECT_FALSE(Tensor());
  EXPECT_TRUE(Tensor(DataType::Float32, {0}));
}

TEST(Tensor, HasFromNoToEightAxes) {
  EXPECT_EQ(Tensor(DataType::Float32, {}).size(), 1);
  EXPECT_EQ(Tensor(DataType::Float32, Shape(8, 2)).byte_size(), 1024U);
  EXPECT_EQ(Tensor(DataType::Int4, {3}).byte_size(), 2U);
  EXPECT_THROW(Shape(9, 1), Error);
}

TEST(Tensor, RefusesImpossibleShapes) {
  constexpr int64_t kHuge = int64_t{1} << 40;
  EXPECT_THROW(Tensor(DataType::Float32, {2, -1}), Error);
  EXPECT_THROW(Tensor(DataType::Float32, {kHuge, kHuge}), Error);
  EXPECT_THROW(Tensor(DataType::Float32, {0, kHuge, kHuge}), Error);
}

TEST(Tensor, ViewsShareStorageAndClonesDoNot) {
  const Tensor matrix = counting({2, 3});
  const Tensor before = matrix.clone();
  copy(filled(DataType::Int32, {1, 2}, 9), matrix.permute(Ints{1, 0}).slice(0, 1, 1));
  EXPECT_EQ(integers(matrix), (Ints{0, 9, 2, 3, 9, 5}));
  EXPECT_EQ(integers(before), iota(0, 6));
  EXPECT_EQ(matrix.contiguous().data(), matrix.data());
}

TEST(Tensor, ViewKeepsItsOwnerAlive) {
  auto memory = std::make_shared<float>(1.5F);
  const std::weak_ptr<float> watcher = memory;
  Tensor view = Tensor(DataType::Float32, {}, memory.get(), memory).broadcast({2});
  memory.reset();
  EXPECT_EQ(reals(view), (Reals{1.5, 1.5}));
  view = {};
  EXPECT_TRUE(watcher.expired());
}

TEST(Tensor, ReshapeCopiesOnlyWhenTheStridesDemandIt) {
  const Tensor transposed = counting({4, 3}).permute(Ints{1, 0});
  EXPECT_EQ(transposed.reshape({3, 1, 2, 2}).storage(), transposed.storage());
  EXPECT_NE(transposed.reshape({12}).storage(), transposed.storage());
}

TEST(Tensor, RefusesViewsThatLeaveIt) {
  const Tensor matrix = counting({2, 3});
  EXPECT_THROW(matrix.slice(2, 0, 1), Error);
  EXPECT_THROW(matrix.slice(1, 1, 3), Error);
  EXPECT_THROW(matrix.slice(1, 1, 3, -1), Error);
  EXPECT_THROW(matrix.slice(1, 0, -1), Error);
  EXPECT_THROW(matrix.permute(Ints{0, 0}), Error);
  EXPECT_THROW(matrix.broadcast({2, 4}), Error);
  EXPECT_THROW(matrix.reshape({5}), Error);
  EXPECT_THROW(matrix.reinterpret(DataType::Int64), Error);
  EXPECT_THROW(copy(matrix, counting({3, 2})), Error);
}

/// A random view, checked against index arithmetic on the elements of `tensor`.
Tensor checked_random_view(Random& random, const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  const auto axis = static_cast<size_t>(random_int(random, 0, std::ssize(shape) - 1));
  Shape steps = contiguous_strides(shape);
  int64_t first = 0;
  Tensor view;
  const int64_t choice = random_int(random, 0, 3);
  if (choice == 0) {
    Ints order = iota(0, std::ssize(shape));
    std::shuffle(order.begin(), order.end(), random);
    view = tensor.permute(order);
    for (size_t k = 0; k < order.size(); ++k) steps[k] = contiguous_strides(shape)[order[k]];
  } else if (choice == 1 && shape[axis] > 0) {
    const int64_t start = random_int(random, 0, shape[axis] - 1);
    const int64_t step = random_int(random, 1, 2) * (random() % 2 ? 1 : -1);
    const int64_t most = (step > 0 ? shape[axis] - 1 - start : start) / std::abs(step) + 1;
    view = tensor.slice(axis, start, random() % 8 ? most : random_int(random, 0, most), step);
    first = start * steps[axis];
    steps[axis] *= step;
  } else if (choice == 2 && shape.size() < 6) {
    Shape larger = shape;
    larger.insert(0, 2);
    view = tensor.broadcast(larger);
    steps.insert(0, 0);
  } else {
    Shape other = shape;
    std::shuffle(other.begin(), other.end(), random);
    if (axis > 0 && random() % 2) {
      other[axis - 1] *= other[axis];
      other.erase(axis);
    }
    view = tensor.reshape(other);
    steps = contiguous_strides(other);
  }

  const Ints source = integers(tensor);
  Ints expected;
  for_each_index(view.shape(),
                 [&](const Shape& index) { expected.push_back(source[first + offset_of(index, steps)]); });
  EXPECT_EQ(integers(view), expected);
  EXPECT_EQ(integers(view.clone()), expected);
  EXPECT_TRUE(view.contiguous().is_contiguous());
  return view;
}

TEST(Tensor, ChainsOfViewsShowTheRightElements) {
  for (const DataType type : {DataType::Int4, DataType::UInt8, DataType::Int16, DataType::Int32, DataType::Int64}) {
    for (int seed = 0; seed < 200 && !HasFailure(); ++seed) {
      SCOPED_TRACE(text(type, ", seed ", seed));
      Random random(seed);
      Shape shape(random_int(random, 1, 4));
      for (int64_t& size : shape) size = random_int(random, 1, 6);
      Tensor tensor = random_tensor(random, type, shape);
      for (int view = 0; view < 5; ++view) tensor = checked_random_view(random, tensor);
    }
  }
}

}  // namespace
}  // namespace ferrule::testing
