#include "backends/cpu/ops/block_matmul.h"

#include <unordered_set>

#include "backends/cpu/elementwise/epilogue.h"
#include "backends/cpu/elementwise/instructions.h"
#include "backends/cpu/filters.h"
#include "backends/cpu/indices.h"
#include "backends/cpu/numbers.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/sequence.h"
#include "backends/cpu/walk.h"
#include "base/cache.h"
#include "ferrule/ops/indexing.h"
#include "ferrule/ops/matmul.h"
#include "gemm/block_gemm.h"
#include "ops/integers.h"

// Products of floats by a constant matrix of 4 or 8 bits, and the embeddings that are such matrices.
namespace ferrule::cpu {

namespace {

bool is_block_product(const Node& node) {
  const Value* bias = node.input(kBias);
  const auto is_floats = [](const Value* x) { return x->type == DataType::Float32 || x->type == DataType::Float16; };
  return node.as<MatMul>() && is_floats(node.input(kInput)) && is_floats(node.output()) &&
         (!bias || (bias->data && is_real(bias->type))) && has_blocks(node.input(kWeights)->data, 1);
}

/// Packs a product's weights, unless its tied embedding has done so.
std::shared_ptr<const PackedMatrix> packed_matrix(const Node& product, Draft& draft) {
  std::shared_ptr<const void>& known = (*draft.fusion.options.shared_weights)[&product];
  const Value* bias = product.input(kBias);
  if (!known) {
    known = pack_blocks(product.input(kWeights)->data.permute(Shape{1, 0}), bias ? bias->data : Tensor(),
                        product.as<MatMul>()->allows_int8_input, draft);
  }
  return std::static_pointer_cast<const PackedMatrix>(known);
}

/// A product with its epilogue.
struct Product {
  std::shared_ptr<const PackedMatrix> matrix;
  Epilogue epilogue;
};

/// A gated layer multiplies two products of one input, and they run as one step. The input is then packed once, and
/// each tile of the first product is used by the second's epilogue while it is still in the cache.
struct Products {
  /// The one that gives the result is last.
  std::vector<Product> each;
  /// Where the first one's result would be among the step's inputs, if there are two.
  size_t inner = kAbsent;
};

/// A is packed first, and then threads share tiles of a band of rows by a few panels.
Step plan_products(const Products& products, const Planning& planning) {
  const gemm::BlockGemm& gemm = products.each[0].matrix->gemm;
  const Tensor& out = planning.outputs[0];
  const int64_t depth = gemm.panels.shape.run;
  const int64_t rows = planning.inputs[0].size() / depth;
  const int64_t in_stride = row_stride(planning.inputs[0]) * 4;
  Regions scratch;
  scratch.add(checked_mul(rows, gemm.a_row_bytes()));
  const int64_t inner = scratch.add(products.inner == kAbsent ? 0 : out.size() * 4);
  std::vector<Tensor> inputs(planning.inputs.begin(), planning.inputs.end());
  if (products.inner != kAbsent) {
    inputs.insert(inputs.begin() + static_cast<ptrdiff_t>(products.inner), unbound_tensor(out.type(), out.shape()));
  }
  std::vector<Epilogue::Planned> epilogues;
  epilogues.reserve(products.each.size());
  for (const Product& product : products.each) {
    epilogues.emplace_back(product.epilogue, Planning{inputs, planning.outputs, planning.info, planning.threads});
  }

  const auto count = static_cast<double>(products.each.size());
  const double macs = count * static_cast<double>(out.size()) * static_cast<double>(depth);
  // One core draws about 8 bytes a cycle from memory.
  const int threads = useful_threads(
      planning.threads, macs / gemm.dispatch.macs_per_cycle() + count * static_cast<double>(gemm.packed_bytes()) / 8);
  const int packers = useful_threads(planning.threads, static_cast<double>(planning.inputs[0].size()));
  // A band of A stays in the second-level cache, and is whole tiles of either height. Each band of floats widens
  // the weights again, which costs more than reading A from further away.
  const int64_t fewest = gemm.panels.format.a == Number::Float ? 8 : 1;
  const int64_t band = std::clamp<int64_t>(core_cache_bytes() / 4 / gemm.a_row_bytes() / 12, fewest, 8) * 12;
  // A tile of C stays in the first level until its epilogue has run.
  const int64_t most_panels = std::max<int64_t>(8192 / std::min(rows, band) / gemm.panels.widest(), 1);
  const int64_t panels = gemm.panels.count();
  const int64_t parts = std::min(round_up(ceil_div(panels, most_panels), threads == 1 ? 1 : 4 * threads), panels);

  auto run = [=, &gemm, &products, input_count = inputs.size(), out_stride = row_stride(out) * 4](const Call& given) {
    std::array<void*, 2 * Chain::kMostInputs> operands{};
    for (size_t k = 0, next = 0; k < input_count; ++k) {
      operands[k] = k == products.inner ? given.scratch + inner : given.inputs[next++];
    }
    Call call = given;
    call.inputs = operands.data();
    for_each_range(packers, rows, [&](Range own, int /*thread*/) {
      gemm.pack_a({call.input() + own.begin * in_stride, in_stride}, own.size(),
                  call.scratch + own.begin * gemm.a_row_bytes());
    });
    parallel_for(threads, ceil_div(rows, band) * parts, [&](int64_t item, int /*thread*/) {
      const Range own{item / parts * band, std::min(item / parts * band + band, rows)};
      const Range some = Range{0, panels}.part(item % parts, parts);
      const Range columns = gemm.columns_of(some);
      for (size_t k = 0; k < epilogues.size(); ++k) {
        const auto& [matrix, epilogue] = products.each[k];
        Target c = k + 1 == epilogues.size() ? Target{call.output(), out_stride}
                                             : Target{call.scratch + inner, gemm.panels.shape.n * 4};
        c.data += own.begin * c.stride + columns.begin * 4;
        matrix->gemm.multiply(matrix->weights.memory.get(), some, call.scratch + own.begin * gemm.a_row_bytes(),
                              own.size(), epilogues[k].addend(call, own.begin, columns.begin), epilogue.output_stage(),
                              c);
        epilogues[k].apply(call, c, own, columns);
      }
      call.may_stop_after(own.size() * columns.size() * depth);
    });
  };
  return {std::move(run), static_cast<size_t>(scratch.size()), 2 * macs};
}

/// The product like `node`, of the same input, that `value` alone is made from: directly, or by one function.
const Node* find_sibling(const Node& node, const Value* value, const Draft& draft) {
  const auto is_own = [&](const Value* x) {
    return x->sole_reader() && draft.fusion.is_free(x->producer) && x->type == DataType::Float32;
  };
  if (is_own(value) && produced_by<Unary>(value) && is_chainable(*value->producer)) value = value->producer->input(0);
  const Node* other = is_own(value) ? value->producer : nullptr;
  const bool is_like = other && other->op == node.op && is_block_product(*other) &&
                       other->input(kInput) == node.input(kInput) && value->shape == node.output()->shape;
  return is_like ? other : nullptr;
}

Product take_product(const Node& node, bool fuses, Draft& draft) {
  draft.packed.push_back(node.input(kWeights)->data);
  draft.compiled.absorbed.push_back(node.input(kWeights));
  return {packed_matrix(node, draft), fuses ? Epilogue(node.output(), {true, true}, draft) : Epilogue(node.output())};
}

void compile_product(const Node& node, Draft& draft) {
  std::vector<Operand>& inputs = draft.compiled.inputs;
  draft.read(node.input(kInput), Layout::Rows);
  const bool converts = node.input(kInput)->type != DataType::Float32 || node.output()->type != DataType::Float32;
  const auto products = std::make_shared<Products>();
  const Epilogue& epilogue = products->each.emplace_back(take_product(node, !converts, draft)).epilogue;
  if (epilogue.addend() != kAbsent) inputs[epilogue.addend()].may_overwrite = true;
  draft.write(epilogue.result(), Layout::Rows);
  for (size_t k = 1; k < inputs.size() && products->inner == kAbsent; ++k) {
    const Node* sibling = find_sibling(node, inputs[k].value, draft);
    if (!sibling) continue;
    draft.take(*sibling);
    products->each.insert(products->each.begin(), take_product(*sibling, true, draft));
    products->inner = k;
    inputs.erase(inputs.begin() + static_cast<ptrdiff_t>(k));
    std::ranges::sort(draft.compiled.nodes, {}, [&](const Node* each) { return draft.fusion.position(each); });
  }
  draft.compiled.denormals = Denormals::Flush;
  draft.compiled.plan = [products](const Planning& planning) { return plan_products(*products, planning); };
  if (converts) convert_operands_to_floats(draft);
}

bool is_tied(const Node& node, const Tensor& table) {
  const Tensor* matrix = node.as<MatMul>() ? &node.input(kWeights)->data : nullptr;
  if (!matrix || !*matrix || matrix->data() != table.data() || !is_block_product(node)) return false;
  const Tensor rows = matrix->permute(Shape{1, 0});
  return rows.shape() == table.shape() && rows.strides() == table.strides() && rows.offset() == table.offset() &&
         rows.type() == table.type();
}

/// The product, somewhere after an embedding, whose weights are the transpose of its table.
const Node* find_tied_product(const Node& embedding) {
  std::vector<const Node*> left{&embedding};
  std::unordered_set<const Node*> seen;
  while (!left.empty()) {
    const Node* node = left.back();
    left.pop_back();
    if (is_tied(*node, embedding.input(0)->data)) return node;
    for (const Value* output : node->outputs) {
      for (const Use& use : output->uses) {
        if (use.node && seen.insert(use.node).second) left.push_back(use.node);
      }
    }
  }
  return nullptr;
}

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
  if (const Node* product = find_tied_product(node)) {
    tied = packed_matrix(*product, draft);
    draft.packed.push_back(table);
    draft.compiled.absorbed.push_back(node.input(0));
  }
  draft.read(node.input(1));
  draft.write(node.output());
  draft.compiled.plan = [tied, &table](const Planning& planning) -> Step {
    const bool is_wide = planning.inputs[0].data_type() == DataType::Int64;
    return {[is_wide, matrix = tied.get(), &table, count = planning.inputs[0].size()](const Call& call) {
      for (int64_t i = 0; i < count; ++i) {
        const int64_t row = resolve_index(Indices{call.input(), is_wide}[i], table.shape()[0]);
        float* out = call.output<float>() + i * table.shape()[1];
        if (matrix) {
          matrix->gemm.read_column(matrix->weights.memory.get(), row, out);
        } else {
          read_row(table, row, out);
        }
      }
    }};
  };
}

std::string embedding_refusal(const Node& node) {
  const bool fits = *node.as<Gather>() == Gather{} && node.output()->type == DataType::Float32;
  return fits && has_blocks(node.input(0)->data, 0) ? index_refusal(node.input(1)) : "its table is not in blocks";
}

constexpr Operator kEmbeddings[] = {{"Gather", embedding_refusal, compile_embedding}};

}  // namespace

bool has_blocks(const Tensor& matrix, int64_t column_axis) {
  if (!matrix || matrix.rank() != 2 || !is_quantized(matrix.type()) || bit_width(matrix.data_type()) > 8) return false;
  const Quantization& given = *matrix.type().quantization();
  const IntegerRange range = range_of(matrix.data_type());
  const auto [lowest, highest] = std::ranges::minmax(given.zero_points);
  if (lowest < range.lowest || highest > range.highest) return false;
  if (given.per_tensor()) return true;
  if (given.block_size == 0) return given.axis == column_axis;
  return given.axis != column_axis && gemm::BlockGemm::takes(given.block_size, matrix.shape()[given.axis]) &&
         given.block_size > 1;
}

std::shared_ptr<const PackedMatrix> pack_blocks(const Tensor& columns, const Tensor& bias, bool allows_int8_input,
                                                Draft& draft) {
  const CompileOptions& options = draft.fusion.options;
  Filters filters(ProductKind(columns.type()), columns, columns.shape()[0], bias, {}, {options.threads});
  filters.on_packed = options.on_packed;
  const Number a = allows_int8_input || options.allows_16_bit_floats ? Number::Int8 : Number::Float;
  const gemm::BlockGemm gemm(*draft.kernels.gemm->find(a, Number::UInt8, gemm::Layout::Blocks), filters.channels(),
                             filters);
  const WeightBlock weights = draft.allocate_weights(gemm.packed_bytes());
  gemm.pack(filters, weights.memory.get());
  return std::make_shared<const PackedMatrix>(PackedMatrix{gemm, weights});
}

bool compile_block_product(const Node& node, Draft& draft) {
  if (!is_block_product(node)) return false;
  compile_product(node, draft);
  return true;
}

Operators embedding_operators() { return kEmbeddings; }

}  // namespace ferrule::cpu
