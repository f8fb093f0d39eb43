#include <gtest/gtest.h>

#include "backends/cpu/comparison.h"
#include "backends/cpu/cpu_backend.h"
#include "ferrule/ops/attention.h"
#include "ferrule/ops/elementwise.h"
#include "ferrule/ops/indexing.h"
#include "ferrule/ops/matmul.h"
#include "ferrule/ops/movement.h"
#include "ferrule/ops/normalization.h"
#include "ops/experts.h"
#include "ops/linear_attention.h"
#include "runtime/compile/program.h"
#include "tensor/types.h"

// What language models are made of.
namespace ferrule::testing {
namespace {

using enum DataType;

constexpr Allowance kClose{2e-5};

/// [rows, depth], in blocks along the depth.
Tensor block_weights(Trial& t, int64_t rows, int64_t depth, int64_t block) {
  const DataType stored = t.one_of({UInt4, Int4, UInt8, Int8});
  const auto [lowest, highest] = range_of(stored);
  const bool zero_points_vary = t.chance();
  const auto unit = t.one_of({0x1p-12F, 0x1p-20F, 1e-3F});
  Quantization blocks{.axis = 1, .block_size = block};
  for (int64_t i = 0; i < rows * ((depth + block - 1) / block); ++i) {
    blocks.scales.push_back(unit * static_cast<float>(t.between(1, t.chance(100) ? 1000 : 100)));
    blocks.zero_points.push_back(static_cast<int32_t>(zero_points_vary ? t.between(lowest, highest) : highest / 2));
  }
  return random_tensor(t.random, stored, {rows, depth}).reinterpret({stored, blocks});
}

/// Floats that rounding to int8, 32 at a time, leaves as they are.
Tensor rounded_rows(Trial& t, const Shape& shape) {
  Reals values(element_count(shape));
  double scale = 0;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const bool is_first = i % shape.back() % 32 == 0;
    if (is_first) scale = t.one_of({0.0, 0.25, 0.5, -1.0});
    values[i] = scale * static_cast<double>(is_first ? 127 : t.between(-127, 127));
  }
  return floats(shape, values);
}

TEST(CpuLanguage, ProductsByWeightsInBlocks) {
  compare_with_reference(120, kClose, [](Trial& t) {
    const int64_t depth = t.one_of({5, 32, 70, 256, 700});
    const int64_t columns = t.one_of({1, 9, 40, 200});
    const Shape rows{t.between(1, 2), t.one_of({1, 2, 3, 7, 60}), depth};
    Value* weights = t.graph.constant(block_weights(t, columns, depth, t.one_of({16, 32, 128})).permute(Ints{1, 0}));
    const MatMul op{.allows_int8_input = t.chance()};
    Value* x = op.allows_int8_input ? t.input(rounded_rows(t, rows)) : t.strided_input(Float32, rows);
    Value* y = t.graph.add(op, {x, weights, t.chance() ? t.constant(Float32, {columns}) : nullptr});
    if (t.chance())
      y = t.graph.add(Binary{t.one_of({BinaryKind::Add, BinaryKind::Mul})}, {y, t.input(Float32, to_shape(y->shape))});
    t.graph.add_output(y);
  });
}

TEST(CpuLanguage, GatedProductsInEitherOrder) {
  compare_with_reference(40, kClose, [](Trial& t) {
    const int64_t columns = t.one_of({9, 200});
    const MatMul op{.allows_int8_input = t.chance()};
    Value* x = t.input(rounded_rows(t, {t.one_of({1, 5, 110}), 70}));
    const auto product = [&] {
      return t.graph.add(op, {x, t.graph.constant(block_weights(t, columns, 70, 32).permute(Ints{1, 0}))});
    };
    std::array<Value*, 2> both{product(), product()};
    Value*& gate = both[t.between(0, 1)];
    if (t.chance(4)) t.graph.add_output(gate);
    if (!t.chance(4)) gate = t.graph.add(Unary{t.one_of({UnaryKind::Silu, UnaryKind::Clamp}), 0, 9}, {gate});
    Value* y = t.graph.add(Binary{t.one_of({BinaryKind::Mul, BinaryKind::Add})}, {both[0], both[1]});
    t.graph.add_output(t.chance() ? y : t.graph.add(Binary{BinaryKind::Sub}, {y, t.input(Float32, {columns})}));
  });
}

TEST(CpuLanguage, ProductsOfOneNorm) {
  compare_with_reference(60, kClose, [](Trial& t) {
    Value* x = t.strided_input(Float32, {t.one_of({1, 5, 110}), 70});
    const auto parameter = [&] { return t.chance() ? t.constant(Float32, {70}) : nullptr; };
    Value* normed = t.graph.add(Normalize{{1}, 1e-5F, t.chance()}, {x, parameter(), parameter()});
    if (t.chance(4)) t.graph.add_output(normed);
    for (int64_t k = t.between(1, 3); k > 0; --k) {
      const Tensor weights = block_weights(t, t.one_of({9, 70, 200}), 70, 32);
      Value* y = t.graph.add(MatMul{}, {normed, t.graph.constant(weights.permute(Ints{1, 0}))});
      if (y->shape == x->shape) y = t.graph.add(Binary{BinaryKind::Add}, {y, t.chance() ? x : normed});
      t.graph.add_output(t.chance() ? y : t.graph.add(Softmax{1}, {y}));
    }
  });
}

TEST(CpuLanguage, ANormAndItsProductsAreOneStep) {
  Trial t(0);
  Value* normed = t.graph.add(Normalize{{1}}, {t.input(Float32, {1, 64})});
  for (const int64_t columns : {64, 16, 16}) {
    t.graph.add_output(
        t.graph.add(MatMul{}, {normed, t.graph.constant(block_weights(t, columns, 64, 32).permute(Ints{1, 0}))}));
  }
  const Program program = compile(std::make_shared<Graph>(std::move(t.graph)), {&cpu_backend(chosen_isa())});
  EXPECT_EQ(program.stages[0].tasks.size(), 1);
}

TEST(CpuLanguage, LinearAttention) {
  compare_with_reference(60, kClose, [](Trial& t) {
    const Shape keys{t.between(1, 2), t.between(1, 3), t.one_of({1, 4}), t.one_of({1, 5, 40})};
    const int64_t columns = t.one_of({1, 32, 77});
    const auto operand = [&](int64_t heads, int64_t depth) {
      return t.strided_input(Float32, {keys[0], heads, keys[2], depth});
    };
    const Values inputs{operand(keys[1] * t.between(1, 2), keys[3]),
                        operand(keys[1], keys[3]),
                        operand(keys[1], columns),
                        t.input(Float32, {keys[0], keys[1], keys[3], columns}),
                        t.chance() ? operand(keys[1], t.chance() ? keys[3] : 1) : nullptr,
                        t.chance() ? operand(keys[1], 1) : nullptr};
    for (Value* output : t.graph.add_node(LinearAttention{}, inputs)->outputs) t.graph.add_output(output);
  });
}

TEST(CpuLanguage, ANanSpoilsOnlyItsOwnRow) {
  compare_with_reference(16, kClose, [](Trial& t) {
    const Tensor x = rounded_rows(t, {t.one_of({3, 12}), 96});
    x.data<float>()[t.between(0, x.size() - 1)] = NAN;
    Value* weights = t.graph.constant(block_weights(t, 20, 96, 32).permute(Ints{1, 0}));
    t.graph.add_output(t.graph.add(MatMul{.allows_int8_input = t.chance()}, {t.input(x), weights}));
  });
}

TEST(CpuLanguage, ProductsByWeightsOfSixteenBits) {
  compare_with_reference(40, kClose, [](Trial& t) {
    const int64_t depth = t.one_of({1, 7, 130, 1100});
    Value* weights = t.constant(t.one_of({Float16, BFloat16}), {depth, t.one_of({1, 9, 50, 129})});
    t.graph.add_output(t.graph.add(MatMul{}, {t.strided_input(Float32, {t.one_of({1, 2, 13}), depth}), weights}));
  });
}

TEST(CpuLanguage, EmbeddingsTiedOrNot) {
  compare_with_reference(40, kClose, [](Trial& t) {
    const int64_t words = t.between(2, 70);
    const Tensor table = block_weights(t, words, t.one_of({5, 64, 100}), t.one_of({32, 64}));
    Value* tokens = t.input(int64s({3}, {t.between(-words, -1), 0, words - 1}));
    Value* rows = t.graph.add(Gather{}, {t.graph.constant(table), tokens});
    t.graph.add_output(rows);
    if (t.chance()) t.graph.add_output(t.graph.add(MatMul{}, {rows, t.graph.constant(table.permute(Ints{1, 0}))}));
  });
}

TEST(CpuLanguage, TiedEmbeddingsOfFloats) {
  compare_with_reference(4, kClose, [](Trial& t) {
    const int64_t words = t.between(2100, 2200);
    Value* table = t.constant(Float32, {words, t.between(64, 67)});
    Value* rows = nullptr;
    for (int64_t k = t.between(1, 2); k > 0; --k) {
      Value* more = t.graph.add(Gather{}, {table, t.input(int64s({3}, {t.between(-words, -1), 0, words - 1}))});
      t.graph.add_output(more);
      rows = rows ? t.graph.add(Concat{0}, {rows, more}) : more;
    }
    t.graph.add_output(t.graph.add(MatMul{}, {rows, t.graph.constant(table->data.permute(Ints{1, 0}))}));
  });
}

TEST(CpuLanguage, ATiedEmbeddingIsHeldOnce) {
  Trial t(0);
  const Tensor table = block_weights(t, 512, 256, 32);
  Value* rows = t.graph.add(Gather{}, {t.graph.constant(table), t.input(int64s({2, 3}, Ints(6)))});
  // A view puts the two in different subgraphs.
  rows = t.graph.add(Transpose{{1, 0, 2}}, {rows});
  t.graph.add_output(t.graph.add(MatMul{}, {rows, t.graph.constant(table.permute(Ints{1, 0}))}));
  Program program = compile(std::make_shared<Graph>(std::move(t.graph)), {&cpu_backend(chosen_isa())});
  size_t bytes = 0;
  for_each_task(program, [&](const Task& task) { bytes += task.compiled.weight_bytes; });
  EXPECT_LT(bytes, table.byte_size() * 3 / 2);
  drop_absorbed_constants(program);
  EXPECT_NE(program.graph->nodes()[0]->input(0)->data.data(), table.data());
}

TEST(CpuLanguage, Experts) {
  compare_with_reference(60, kClose, [](Trial& t) {
    const ExpertMatMul op{t.between(1, 5), t.chance()};
    const int64_t tokens = t.one_of({1, 3, 30});
    const int64_t choices = t.between(1, 3);
    const int64_t depth = t.one_of({7, 64, 200});
    const int64_t rows = op.experts * t.one_of({1, 17, 100});
    Ints chosen(tokens * choices);
    for (int64_t& expert : chosen) expert = t.between(0, op.experts - 1);
    Value* matrices = t.chance(3) ? t.constant(t.one_of({Float32, Float16}), {rows, depth})
                                  : t.graph.constant(block_weights(t, rows, depth, 32));
    Value* x = t.input(rounded_rows(t, {tokens, t.chance() ? 1 : choices, depth}));
    t.graph.add_output(t.graph.add(op, {x, matrices, t.input(int64s({tokens, choices}, chosen))}));
  });
}

TEST(CpuLanguage, CacheUpdates) {
  compare_with_reference(40, {}, [](Trial& t) {
    const int64_t batch = t.between(1, 2);
    const int64_t rows = t.between(0, 5);
    const int64_t kept = t.between(0, 6);
    const int64_t room = kept + rows + t.between(1, 3);
    const int64_t depth = t.one_of({3, 33});
    const Ints starts{t.between(0, kept), t.between(0, room - rows)};
    Value* cache = t.input(t.one_of({Float32, Float16}), {batch, 2, kept, depth});
    Value* update = t.strided_input(Float32, {batch, 2, rows, depth});
    Value* at = t.input(int64s({batch}, Ints(starts.begin(), starts.begin() + batch)));
    t.graph.add_output(t.graph.add(UpdateCache{}, {cache, update, at, t.graph.constant(int64s({1}, {room}))}));
  });
}

TEST(CpuLanguage, GroupedHeadsReadALongCache) {
  compare_with_reference(50, kClose, [](Trial& t) {
    const int64_t shared = t.between(1, 3);
    const int64_t queries = t.one_of({1, 1, 2, 8, 9, 30});
    const int64_t room = t.one_of({40, 700, 1500});
    const int64_t length = t.between(queries, room);
    const int64_t depth = t.one_of({6, 40});
    const auto type = t.one_of<ElementType>({Float32, Float16, {Int8, 1, 0}});
    const auto cache = [&] {
      const Tensor all = random_tensor(t.random, type, {1, shared, room, depth});
      copy(filled(type, {1, shared, room - length, depth}, NAN), all.slice(2, length, room - length));
      return t.input(all);
    };
    Values operands{t.strided_input(Float32, {1, shared * t.between(1, queries > 8 ? 2 : 5), queries, depth}), cache(),
                    cache()};
    operands.resize(Attention::kInputCount);
    operands[Attention::kLengths] = t.input(int64s({1}, {length}));
    t.graph.add_output(t.graph.add(
        Attention{.scale = type.quantization() ? 0.02F : 2, .causal = true, .left_window = t.one_of({-1, -1, 300})},
        operands));
  });
}

}  // namespace
}  // namespace ferrule::testing
