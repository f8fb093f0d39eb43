#include "ferrule/ops/indexing.h"

#include "support/graphs.h"

namespace ferrule::testing {
namespace {

const Tensor kMatrix = floats({2, 3}, {1, 2, 3, 4, 5, 6});

TEST(Gather, TakesRowsColumnsAndBatches) {
  EXPECT_TRUE(matches(evaluate_op(Gather{}, {kMatrix, int64s({}, {-1})})[0], floats({3}, {4, 5, 6})));
  EXPECT_TRUE(matches(evaluate_op(Gather{1}, {kMatrix, int64s({2}, {2, 0})})[0], floats({2, 2}, {3, 1, 6, 4})));
  EXPECT_TRUE(matches(evaluate_op(Gather{1, 1}, {kMatrix, int64s({2}, {2, 0})})[0], floats({2}, {3, 4})));
}

TEST(Gather, ReadsStridedAndFourBitTablesLikeDenseOnes) {
  Random random(1);
  const Tensor indices = int64s({2, 2}, {2, 0, -1, 1});
  for (const DataType type : {DataType::Float32, DataType::Int16, DataType::Int4}) {
    const Tensor table = random_tensor(random, type, {3, 5, 3}).permute(Ints{1, 2, 0}).slice(0, 4, 3, -2);
    for (int64_t axis = 0; axis < 3; ++axis) {
      EXPECT_TRUE(matches(converted(evaluate_op(Gather{axis}, {table, indices})[0], DataType::Float32),
                          evaluate_op(Gather{axis}, {converted(table, DataType::Float32), indices})[0]));
    }
  }
}

TEST(Gather, DequantisesTablesWithManyScales) {
  Random random(2);
  const Tensor indices = int64s({3}, {2, 0, 1});
  for (const Quantization& quantization : {Quantization{{1, 2, 4}, {0, 1, 2}, 0}, Quantization{{1, 2, 4}, {0, 1, 2}, 1},
                                           Quantization{{1, 2, 3, 4, 5, 6}, {0, 1, 2, 3, 4, 5}, 0, 2}}) {
    const Tensor table = random_tensor(random, {DataType::Int4, quantization}, {3, 3});
    for (const int64_t axis : {0, 1}) {
      EXPECT_TRUE(matches(evaluate_op(Gather{axis}, {table, indices}),
                          evaluate_op(Gather{axis}, {converted(table, DataType::Float32), indices})));
    }
  }
}

TEST(Gather, CostsItsOutputAndNotItsTable) {
  const Tensor table = floats({2}, {7, 8}).broadcast({int64_t{1} << 36, 2});
  EXPECT_TRUE(matches(evaluate_op(Gather{}, {table, int64s({1}, {int64_t{1} << 35})})[0], floats({1, 2}, {7, 8})));
}

TEST(Gather, CarriesSymbolicSizes) {
  Graph graph;
  const Dim batch = Dim::fresh();
  Value* sizes = graph.add_input("sizes", {DataType::Int64, {2}, {}, {batch, 7}});
  EXPECT_EQ(graph.add(Gather{}, {sizes, graph.constant(int64s({}, {0}))})->sizes, std::vector<Dim>{batch});
  EXPECT_TRUE(matches(graph.add(Gather{}, {sizes, graph.constant(int64s({1}, {-1}))})->data, int64s({1}, {7})));
}

TEST(GatherElements, ReplacesOnePosition) {
  EXPECT_TRUE(matches(evaluate_op(GatherElements{0}, {kMatrix, int64s({1, 2}, {1, 0})})[0], floats({1, 2}, {4, 2})));
}

TEST(GatherNd, TakesElementsAndRows) {
  EXPECT_TRUE(matches(evaluate_op(GatherNd{}, {kMatrix, int64s({2, 2}, {1, 0, 0, -1})})[0], floats({2}, {4, 3})));
  EXPECT_TRUE(matches(evaluate_op(GatherNd{}, {kMatrix, int64s({1}, {1})})[0], floats({3}, {4, 5, 6})));
  EXPECT_TRUE(matches(evaluate_op(GatherNd{1}, {kMatrix, int64s({2, 1}, {1, 2})})[0], floats({2}, {2, 6})));
}

TEST(Scatter, CombinesRepeatedIndicesInOrder) {
  const Tensors inputs{kMatrix, int64s({2, 2}, {0, 1, 0, 1}), floats({2}, {5, -1})};
  for (const auto& [mode, result] : {std::pair{ScatterMode::Replace, -1.0},
                                     {ScatterMode::Add, 6},
                                     {ScatterMode::Mul, -10},
                                     {ScatterMode::Min, -1},
                                     {ScatterMode::Max, 5}}) {
    EXPECT_TRUE(matches(evaluate_op(ScatterNd{mode}, inputs)[0], floats({2, 3}, {1, result, 3, 4, 5, 6})));
  }
  EXPECT_TRUE(matches(evaluate_op(ScatterElements{1}, {kMatrix, int64s({2, 1}, {-1, 0}), floats({2, 1}, {8, 9})})[0],
                      floats({2, 3}, {1, 2, 8, 9, 5, 6})));
}

TEST(Indexing, RefusesWhatWouldLeaveTheData) {
  const auto error = [](const Op& op, const Tensors& inputs) { return error_of([&] { evaluate_op(op, inputs); }); };
  for (const std::string& message :
       {error(Gather{}, {kMatrix, int64s({}, {2})}), error(GatherElements{}, {kMatrix, int64s({1, 1}, {-3})}),
        error(GatherNd{}, {kMatrix, int64s({2}, {0, 3})}),
        error(ScatterNd{}, {kMatrix, int64s({2}, {2, 0}), floats({}, {0})})}) {
    EXPECT_NE(message.find("out of range"), std::string::npos) << message;
  }
  EXPECT_NE(error(GatherElements{1}, {kMatrix, int64s({3, 1}, {0, 0, 0})}).find("overhang"), std::string::npos);
  EXPECT_NE(error(ScatterNd{}, {kMatrix, int64s({1}, {0}), floats({2}, {0, 0})}).find("updates"), std::string::npos);
}

}  // namespace
}  // namespace ferrule::testing
