#include "backends/cpu/ops/block_matmul.h"

#include "backends/cpu/elementwise/epilogue.h"
#include "backends/cpu/elementwise/instructions.h"
#include "backends/cpu/filters.h"
#include "backends/cpu/numbers.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/sequence.h"
#include "backends/cpu/walk.h"
#include "base/cache.h"
#include "ferrule/ops/matmul.h"
#include "ferrule/ops/normalization.h"
#include "gemm/block_gemm.h"

// Products of floats by a constant matrix of 4 or 8 bits.
namespace ferrule::cpu {

namespace {

/// A product with its epilogue.
struct Product {
  std::shared_ptr<const PackedMatrix> matrix;
  Epilogue epilogue;
};

/// The products of one input, which run as one step. The input is then normalised and packed once, and the threads
/// share the tiles of all.
///
///     side by side:  x -> norm -+-> q        gated:  x -> norm -+-> gate --.
///                               +-> k                           '-> up -> epilogue -> y
///                               '-> v
///
/// In a gated layer, each tile of the first product is used by the second's epilogue while it is still in the cache.
struct Products {
  std::vector<Product> each;
  /// In a gated layer: where the first one's result would be among the step's inputs.
  size_t inner = kAbsent;
  /// May be null. Its scale and its bias are at these positions.
  const Normalize* norm = nullptr;
  size_t norm_scale = kAbsent;
  size_t norm_bias = kAbsent;
};

/// A is packed first, and then threads share tiles of a band of rows by a few panels.
class ProductsStep {
 public:
  ProductsStep(const Kernels& kernels, const Products& products, const Planning& planning)
      : kernels_(kernels),
        products_(products),
        depth_(first_gemm().panels.shape.run),
        rows_(planning.inputs[0].size() / depth_),
        in_stride_(row_stride(planning.inputs[0]) * 4) {
    const gemm::BlockGemm& gemm = first_gemm();
    std::vector<Tensor> inputs(planning.inputs.begin(), planning.inputs.end());
    if (is_gated()) {
      const Tensor& out = planning.outputs[0];
      inputs.insert(inputs.begin() + static_cast<ptrdiff_t>(products.inner), unbound_tensor(out.type(), out.shape()));
    }
    input_count_ = inputs.size();
    double cycles = 0;
    for (size_t k = 0; k < products.each.size(); ++k) {
      const auto& [matrix, epilogue] = products.each[k];
      epilogues_.emplace_back(
          epilogue, Planning{inputs, planning.outputs.subspan(is_gated() ? 0 : k), planning.info, planning.threads});
      const auto own = static_cast<double>(rows_ * matrix->gemm.panels.shape.n) * static_cast<double>(depth_);
      macs += own;
      // One core draws about 8 bytes a cycle from memory.
      cycles += own / gemm.dispatch.macs_per_cycle() + static_cast<double>(matrix->gemm.packed_bytes()) / 8;
    }
    threads_ = useful_threads(planning.threads, cycles);
    packers_ = useful_threads(planning.threads, static_cast<double>(planning.inputs[0].size()));
    scratch.add(checked_mul(rows_, gemm.a_row_bytes()));
    inner_ = scratch.add(is_gated() ? planning.outputs[0].size() * 4 : 0);
    normalized_ = scratch.add(products.norm ? packers_ * round_up(depth_ * 4, kAlignment) : 0);
    cut_into_tiles(planning.outputs);
  }

  void operator()(const Call& given) const {
    for_each_range(packers_, rows_, [&](Range own, int thread) { pack_rows(given, own, thread); });
    std::array<void*, 2 * Chain::kMostInputs + 2> operands{};
    for (size_t k = 0, next = 0; k < input_count_; ++k) {
      operands[k] = k == products_.inner ? given.scratch + inner_ : given.inputs[next++];
    }
    Call call = given;
    call.inputs = operands.data();
    const auto strips = std::ssize(strips_);
    parallel_for(threads_, ceil_div(rows_, band_) * strips, [&](int64_t item, int /*thread*/) {
      const Range own{item / strips * band_, std::min(item / strips * band_ + band_, rows_)};
      const auto& [output, panels, stride] = strips_[item % strips];
      if (is_gated()) multiply(call, 0, own, panels, {call.scratch + inner_, first_gemm().panels.shape.n * 4});
      multiply(call, is_gated() ? 1 : output, own, panels, {call.output(output), stride});
    });
  }

  Regions scratch;
  double macs = 0;

 private:
  /// Some panels of one output.
  struct Strip {
    size_t output;
    Range panels;
    int64_t stride;
  };

  const gemm::BlockGemm& first_gemm() const { return products_.each[0].matrix->gemm; }
  bool is_gated() const { return products_.inner != kAbsent; }

  void cut_into_tiles(std::span<const Tensor> outputs) {
    const gemm::BlockGemm& gemm = first_gemm();
    // A band of A stays in the second-level cache, and is whole tiles of either height. Each band of floats widens
    // the weights again, which costs more than reading A from further away.
    const int64_t fewest = gemm.panels.format.a == Number::Float ? 8 : 1;
    band_ = std::clamp<int64_t>(core_cache_bytes() / 4 / gemm.a_row_bytes() / 12, fewest, 8) * 12;
    // A tile of C stays in the first level until its epilogue has run.
    const int64_t most_panels = std::max<int64_t>(8192 / std::min(rows_, band_) / gemm.panels.widest(), 1);
    const auto panels_of = [&](size_t output) { return products_.each[output].matrix->gemm.panels.count(); };
    int64_t all = 0;
    for (size_t k = 0; k < outputs.size(); ++k) all += panels_of(k);
    const int64_t wanted = round_up(ceil_div(all, most_panels), threads_ == 1 ? 1 : 4 * threads_);
    for (size_t k = 0; k < outputs.size(); ++k) {
      const int64_t parts = std::min(ceil_div(wanted * panels_of(k), all), panels_of(k));
      for (int64_t part = 0; part < parts; ++part) {
        strips_.push_back({k, Range{0, panels_of(k)}.part(part, parts), row_stride(outputs[k]) * 4});
      }
    }
  }

  void pack_rows(const Call& call, Range rows, int thread) const {
    const gemm::BlockGemm& gemm = first_gemm();
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      Source x{call.input() + r * in_stride_, in_stride_};
      if (const Normalize* norm = products_.norm) {
        std::byte* row = call.scratch + normalized_ + thread * round_up(depth_ * 4, kAlignment);
        kernels_.row.normalize_rows({x,
                                     1,
                                     depth_,
                                     optional_input<float>(call, products_.norm_scale),
                                     optional_input<float>(call, products_.norm_bias),
                                     norm->epsilon,
                                     norm->center,
                                     {row, 0}});
        x.data = row;
      }
      gemm.pack_a(x, 1, call.scratch + r * gemm.a_row_bytes());
    }
  }

  void multiply(const Call& call, size_t product, Range rows, Range panels, Target c) const {
    const auto& [matrix, epilogue] = products_.each[product];
    const Range columns = matrix->gemm.columns_of(panels);
    c.data += rows.begin * c.stride + columns.begin * 4;
    matrix->gemm.multiply(matrix->weights.memory.get(), panels, call.scratch + rows.begin * matrix->gemm.a_row_bytes(),
                          rows.size(), epilogues_[product].addend(call, rows.begin, columns.begin),
                          epilogue.output_stage(), c);
    epilogues_[product].apply(call, c, rows, columns);
    call.may_stop_after(rows.size() * columns.size() * depth_);
  }

  const Kernels& kernels_;
  const Products& products_;
  int64_t depth_;
  int64_t rows_;
  int64_t in_stride_;
  size_t input_count_;
  std::vector<Epilogue::Planned> epilogues_;
  int threads_;
  int packers_;
  /// Where the first result of a gated layer lies in the scratch memory, and a normalised row for each thread.
  int64_t inner_;
  int64_t normalized_;
  int64_t band_ = 0;
  std::vector<Strip> strips_;
};

/// Whether `other` is a product that can share the packed input of `node`.
bool is_like(const Node& node, const Node* other, const Draft& draft) {
  return other && draft.fusion.is_free(other) && other->op == node.op && is_block_product(*other) &&
         other->input(kInput) == node.input(kInput) && other->output()->type == DataType::Float32;
}

/// The product like `node`, of the same input, that `value` alone is made from: directly, or by one function.
const Node* find_gate(const Node& node, const Value* value, const Draft& draft) {
  const auto is_own = [&](const Value* x) {
    return x->sole_reader() && draft.fusion.is_free(x->producer) && x->type == DataType::Float32;
  };
  if (is_own(value) && produced_by<Unary>(value) && is_chainable(*value->producer)) value = value->producer->input(0);
  const bool fits = is_own(value) && is_like(node, value->producer, draft) && value->shape == node.output()->shape;
  return fits ? value->producer : nullptr;
}

Product take_product(const Node& node, bool fuses, Draft& draft) {
  draft.packed.push_back(node.input(kWeights)->data);
  draft.compiled.absorbed.push_back(node.input(kWeights));
  return {packed_matrix(node, draft), fuses ? Epilogue(node.output(), {true, true}, draft) : Epilogue(node.output())};
}

/// Takes the epilogue of `node`, and the products that can run with it.
void take_products(const Node& node, bool fuses, Products& products, Draft& draft) {
  std::vector<Operand>& inputs = draft.compiled.inputs;
  const Epilogue& epilogue = products.each.emplace_back(take_product(node, fuses, draft)).epilogue;
  const bool has_epilogue = epilogue.result() != node.output();
  if (epilogue.addend() != kAbsent) inputs[epilogue.addend()].may_overwrite = true;
  draft.write(epilogue.result(), Layout::Rows);
  for (size_t k = 1; k < inputs.size() && products.inner == kAbsent; ++k) {
    const Node* gate = find_gate(node, inputs[k].value, draft);
    if (!gate) continue;
    draft.take(*gate);
    products.each.insert(products.each.begin(), take_product(*gate, true, draft));
    products.inner = k;
    inputs.erase(inputs.begin() + static_cast<ptrdiff_t>(k));
    std::ranges::sort(draft.compiled.nodes, {}, [&](const Node* each) { return draft.fusion.position(each); });
  }
  if (has_epilogue || !fuses) return;
  for (const Use& use : node.input(kInput)->uses) {
    if (!is_like(node, use.node, draft)) continue;
    draft.take(*use.node);
    products.each.push_back(take_product(*use.node, false, draft));
    draft.write(use.node->output(), Layout::Rows);
  }
  // A step runs where its last node did, and the first product's readers may come before the others.
  std::iter_swap(std::ranges::find(draft.compiled.nodes, &node), draft.compiled.nodes.end() - 1);
}

/// Takes over the norm of rows that makes the products' input, if nothing else reads its result.
void take_norm(Products& products, Draft& draft) {
  const Value* result = draft.compiled.inputs[0].value;
  const Normalize* op = produced_by<Normalize>(result);
  if (!op || !draft.fusion.contains(result->producer) || op->axes != Ints{std::ssize(result->shape) - 1}) return;
  const Node& norm = *result->producer;
  const auto is_row = [&](const Value* x) {
    return !x || (x->type == DataType::Float32 && x->shape == Dims{result->shape.back()});
  };
  if (norm.input(0)->type != DataType::Float32 || !is_row(norm.input(1)) || !is_row(norm.input(2))) return;
  if (result->uses.size() != products.each.size()) return;
  draft.take_over(norm);
  draft.compiled.inputs[0].value = norm.input(0);
  products.norm = op;
  products.norm_scale = draft.read(norm.input(1));
  products.norm_bias = draft.read(norm.input(2));
}

void compile_product(const Node& node, Draft& draft) {
  const auto products = std::make_shared<Products>();
  draft.read(node.input(kInput), Layout::Rows);
  const bool converts = node.input(kInput)->type != DataType::Float32 || node.output()->type != DataType::Float32;
  take_products(node, !converts, *products, draft);
  if (!converts) take_norm(*products, draft);
  draft.compiled.denormals = Denormals::Flush;
  draft.compiled.plan = [products, &kernels = draft.kernels](const Planning& planning) -> Step {
    const ProductsStep step(kernels, *products, planning);
    return {step, static_cast<size_t>(step.scratch.size()), 2 * step.macs};
  };
  if (converts) convert_operands_to_floats(draft);
}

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

std::shared_ptr<PackedMatrix> pack_blocks(const Tensor& columns, const Tensor& bias, bool allows_int8_input,
                                          Draft& draft) {
  const CompileOptions& options = draft.fusion.options;
  Filters filters(ProductKind(columns.type()), columns, columns.shape()[0], bias, {}, {options.threads});
  filters.on_packed = options.on_packed;
  const Number a = allows_int8_input || options.allows_16_bit_floats ? Number::Int8 : Number::Float;
  const gemm::BlockGemm gemm(*draft.kernels.gemm->find(a, Number::UInt8, gemm::Layout::Blocks), filters.channels(),
                             filters);
  const WeightBlock weights = draft.allocate_weights(gemm.packed_bytes());
  gemm.pack(filters, weights.memory.get());
  return std::make_shared<PackedMatrix>(PackedMatrix{gemm, weights});
}

bool is_block_product(const Node& node) {
  const Value* bias = node.input(kBias);
  const auto is_floats = [](const Value* x) { return x->type == DataType::Float32 || x->type == DataType::Float16; };
  return node.as<MatMul>() && is_floats(node.input(kInput)) && is_floats(node.output()) &&
         (!bias || (bias->data && is_real(bias->type))) && has_blocks(node.input(kWeights)->data, 1);
}

std::shared_ptr<const PackedMatrix> packed_matrix(const Node& product, Draft& draft) {
  std::shared_ptr<void>& known = (*draft.fusion.options.shared_weights)[&product];
  const Value* bias = product.input(kBias);
  if (!known) {
    known = pack_blocks(product.input(kWeights)->data.permute(Shape{1, 0}), bias ? bias->data : Tensor(),
                        product.as<MatMul>()->allows_int8_input, draft);
  }
  return std::static_pointer_cast<const PackedMatrix>(known);
}

bool compile_block_product(const Node& node, Draft& draft) {
  if (!is_block_product(node)) return false;
  compile_product(node, draft);
  return true;
}

}  // namespace ferrule::cpu
