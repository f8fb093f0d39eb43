#include "backends/cpu/embedding_step.h"
#include "backends/cpu/indices.h"
#include "backends/cpu/numbers.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/ops/block_matmul.h"
#include "ferrule/ops/indexing.h"
#include "ops/tied_embedding.h"

// Embeddings whose tables have 4 or 8 bits. One that is tied to a product reads that product's packed weights.
namespace ferrule::cpu {
namespace {

/// A row of a table that is left as the file has it.
void read_row(const Tensor& table, int64_t row, float* out) {
  const Quantization& given = *table.type().quantization();
  const int64_t length = table.shape()[1];
  const int64_t block = given.block_size > 0 ? given.block_size : length;
  const int bits = bit_width(table.data_type());
  const int sign = is_unsigned(table.data_type()) ? 0 : 1 << (bits - 1);
  const auto* bytes = static_cast<const uint8_t*>(table.storage());
  int64_t position = table.offset() + row * table.strides()[0];
  size_t index = given.per_tensor() ? 0 : row * ceil_div(length, block);
  for (int64_t first = 0; first < length; first += block, ++index) {
    for (int64_t k = first; k < std::min(first + block, length); ++k, position += table.strides()[1]) {
      const int code = bits == 8 ? bytes[position] : bytes[position / 2] >> (position % 2 * 4) & 15;
      out[k] = static_cast<float>((code ^ sign) - sign - given.zero_points[index]) * given.scales[index];
    }
  }
}

void compile_embedding(const Node& node, Draft& draft) {
  const Tensor& table = node.input(0)->data;
  std::shared_ptr<const PackedMatrix> tied;
  if (const Node* product = find_tied_product(node); product && is_block_product(*product)) {
    tied = packed_matrix(*product, draft);
    draft.packed.push_back(table);
    draft.compiled.absorbed.push_back(node.input(0));
  }
  draft.read(node.input(1));
  draft.write(node.output());
  draft.compiled.plan = [tied, &table](const Planning& planning) -> Step {
    return plan_embedding(planning, table.shape(), [matrix = tied.get(), &table](int64_t row, float* out) {
      if (matrix) return matrix->gemm.read_column(matrix->weights.memory.get(), row, out);
      read_row(table, row, out);
    });
  };
}

std::string embedding_refusal(const Node& node) {
  const bool fits = *node.as<Gather>() == Gather{} && node.output()->type == DataType::Float32;
  return fits && has_blocks(node.input(0)->data, 0) ? index_refusal(node.input(1)) : "its table is not in blocks";
}

constexpr Operator kEmbeddings[] = {{"Gather", embedding_refusal, compile_embedding}};

}  // namespace

Operators embedding_operators() { return kEmbeddings; }

}  // namespace ferrule::cpu
