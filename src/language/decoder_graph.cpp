#include "language/decoder_graph.h"

#include <algorithm>
#include <unordered_map>

#include "base/budget.h"
#include "base/fail.h"
#include "ferrule/ops/indexing.h"
#include "ferrule/ops/matmul.h"
#include "ferrule/ops/normalization.h"
#include "ferrule/ops/reshaping.h"
#include "language/ports.h"
#include "ops/experts.h"
#include "ops/replay.h"
#include "ops/term.h"
#include "ops/tied_embedding.h"
#include "passes/passes.h"
#include "passes/rewrite.h"
#include "passes/rules.h"
#include "runtime/compile/cache_rewriter.h"
#include "runtime/compile/ports.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule::language {
namespace {

using enum DecoderGraph::Input;

const Value* before_casts(const Value* value) {
  while (produced_by<Cast>(value)) value = value->producer->input(0);
  return value;
}

/// The file's graph for a batch of one, with the same symbol for the count of new tokens in every input.
Graph import_decoder(const ModelFile& file, const DecoderPorts& ports, Dim fresh) {
  std::vector<TensorInfo> infos;
  for (const Port& port : file.signatures()[0].inputs) {
    const Role role = ports.roles[infos.size()];
    TensorInfo& info = infos.emplace_back(general_info(port, port.shape.value().size()));
    Dims& shape = info.shape;
    if (role == Role::Tokens || role == Role::Positions) {
      require(!shape.empty() && !shape.back().known(), "input '", port.name, "' must take any number of tokens");
      shape.back() = fresh;
    }
    const bool is_one_number = role == Role::Start || role == Role::End || role == Role::UsesCache;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const bool is_batch = is_one_number || (role == Role::State ? axis == 0 : axis + 1 < shape.size());
      if (is_batch && !shape[axis].known()) shape[axis] = 1;
    }
    require(role != Role::Mask || (shape.size() == 2 && !shape[1].known()), "input '", port.name,
            "' must have shape [batch, any number of tokens]");
    if (role == Role::UsesCache) info.data = filled(info.type, to_shape(shape), 1);
  }
  Graph graph = file.import(0, infos);
  require(graph.states.empty(), "a decoder that keeps its state in variables must be run in a Session");
  return graph;
}

/// The node that adds a row for each new token to `past`, if one does.
const Node* find_append_of_tokens(const Value* past, const Value* present, Dim fresh) {
  const Node* node = find_append(past, present);
  if (!node) return nullptr;
  const Dims& rows = node->input(1)->shape;
  return rows[0] == 1 && rows[1].known() && rows[2] == fresh && rows[3].known() ? node : nullptr;
}

/// A free axis is as large as the run leaves it if that is fixed, and else grows from nothing.
Shape starting_shape(const Value* past, const Value* present) {
  require(past->rank() == present->rank() && past->type == present->type, "input '", past->name,
          "' and the output that continues it differ in type or rank");
  Shape shape;
  for (size_t axis = 0; axis < past->rank(); ++axis) {
    const Dim given = past->shape[axis];
    const Dim left = present->shape[axis];
    require(given.known() || given != left, "the model does not say how large axis ", axis, " of input '", past->name,
            "' is");
    shape.push_back(given.known() ? given.number() : left.known() ? left.number() : 0);
  }
  return shape;
}

/// Whether each row of the node's result, which is [1, new tokens, features], needs only that row of its inputs.
bool works_row_by_row(const Node& node, Dim fresh) {
  const auto has_rows = [&](const Value* x) { return x->rank() == 3 && x->shape[1] == fresh; };
  const auto is_shared = [&](const Value* x) {
    return !x || (x->data && (x->rank() < 2 || x->shape[x->rank() - 2] == 1));
  };
  if (node.outputs.size() != 1 || !has_rows(node.output())) return false;
  if (node.as<MatMul>()) return node.input(1)->data && node.input(1)->rank() == 2 && node.inputs.size() <= 3;
  const auto* norm = node.as<Normalize>();
  if (kind_of(node.op) != OpKind::Elementwise && !(norm && norm->axes == Ints{2})) return false;
  return std::ranges::all_of(node.inputs, [&](const Value* x) { return is_shared(x) || has_rows(x); });
}

/// By the nodes' ids: whether only the last rows of the result are needed. The graph's one such output is `logits`.
std::vector<bool> find_tail(const Graph& graph, size_t logits, Dim fresh) {
  std::vector<bool> tail(graph.node_count());
  const auto is_in_tail = [&](const Use& use) { return use.node ? bool(tail[use.node->id]) : use.index == logits; };
  const std::vector<Node*> nodes = graph.nodes();
  std::for_each(nodes.rbegin(), nodes.rend(), [&](const Node* node) {
    tail[node->id] = works_row_by_row(*node, fresh) && std::ranges::all_of(node->output()->uses, is_in_tail);
  });
  return tail;
}

/// A table of positions is looked up by integers that count the new tokens, and do not depend on which those are.
std::optional<int64_t> find_most_positions(const Graph& graph, Value* tokens, Dim fresh) {
  std::vector<bool> reads_tokens(graph.value_count());
  reads_tokens[tokens->id] = true;
  std::optional<int64_t> most;
  for (const Node* node : graph.nodes()) {
    const bool reads = !node->as<ShapeOf>() && std::ranges::any_of(node->inputs, [&](const Value* input) {
      return input && reads_tokens[input->id];
    });
    for (const Value* output : node->outputs) reads_tokens[output->id] = reads;
    const auto* gather = node->as<Gather>();
    if (reads || !gather || gather->axis != 0 || !node->input(0)->data || node->input(0)->rank() != 2) continue;
    if (std::ranges::count(node->input(1)->shape, fresh) == 0) continue;
    most = std::min(most.value_or(INT64_MAX), node->input(0)->shape[0].number());
  }
  return most;
}

/// The embedding's table, if it has floats and the node multiplies by its transpose. The CPU back end sees to those
/// that are quantised.
const Value* find_float_table(const Node& node) {
  if (!node.as<MatMul>() || node.input(2)) return nullptr;
  if (node.input(0)->type != DataType::Float32 || node.output()->type != DataType::Float32) return nullptr;
  if (node.input(1)->type != DataType::Float32 && node.input(1)->type != DataType::Float16) return nullptr;
  const Node* embedding = find_tied_embedding(node);
  return embedding ? embedding->input(0) : nullptr;
}

/// Copies the file's graph, with the changes that DecoderGraph describes.
class Rewriter {
 public:
  Rewriter(const Graph& source, Graph& target, Dim fresh)
      : target_(target), copy_(source, target), caches_(copy_, target) {
    const std::pair<const char*, Dims> inputs[] = {{"tokens", {1, fresh}},
                                                   {"positions", {1, fresh}},
                                                   {"start", {1}},
                                                   {"end", {1}},
                                                   {"mask", {1, Dim::fresh()}},
                                                   {"earlier", {Dim::fresh(), 0}},
                                                   {"wanted", {Dim::fresh(), 0}}};
    for (const auto& [name, shape] : inputs) target.add_input(name, {DataType::Int64, shape});
  }

  void bind_input(const Value* given, Role role) {
    if (role == Role::State || given->data) return;
    if (role == Role::Mask) mask_ = given;
    Term x = input(role == Role::Tokens      ? kTokens
                   : role == Role::Mask      ? kMask
                   : role == Role::Positions ? kPositions
                   : role == Role::Start     ? kStart
                                             : kEnd);
    if (given->rank() < x.rank()) x = x.squeeze({0});
    // Positions along several axes, as pictures have, are all the same for text.
    if (given->rank() > 2) x = x.expand(x.ints({given->shape[0].number(), 1, 1}));
    copy_.bind(given, x.cast(given->type));
  }

  /// `append` is null unless the state grows in place.
  void bind_state(const Value* past, const DecoderGraph::State& state, const Node* append) {
    if (!append) return void(copy_.make_input(past, *past));
    const Shape& shape = state.shape;
    const Term cache(target_, target_.add_input(past->name, {state.type, {1, shape[1], Dim::fresh(), shape[3]}}));
    caches_.bind(past, append, {cache, {input(kStart), input(kEarlier).size(0)}, {input(kEnd), input(kMask).size(1)}});
  }

  /// The embedding and `product` then read one copy of the table.
  void tie(const Value* table, const Node* product) {
    tied_product_ = product;
    tied_table_ = target_.constant(table->data.contiguous(), table->name);
    copy_.bind(table, tied_table_);
  }

  /// In running order.
  void rewrite(const Node& node, bool is_in_tail) {
    if (caches_.rewrite(node)) return;
    if (counts_mask(node)) {
      copy_.bind(node.output(), input(kEnd).with_rank(2).cast(node.output()->type));
    } else if (is_in_tail) {
      Values inputs = node.inputs;
      for (Value*& each : inputs) each = each && !each->data ? last_rows(each) : copy(each);
      last_rows_[node.output()] = &node == tied_product_ ? multiply_by_table({target_, inputs[0]})
                                                         : passes::add_like(target_, node, node.op, inputs)->output();
    }
  }

  Term copy(Value* value) { return value ? Term(target_, copy_(value)) : Term(); }
  Term cache_after(const Node* append) { return caches_.cache_after(append); }
  Term last_rows(Value* value) {
    Value*& known = last_rows_[value];
    const Term count = input(kTokens).size(1);
    if (!known) known = copy(value).slice(1, count - input(kWanted).size(0), count);
    return {target_, known};
  }

 private:
  Term input(DecoderGraph::Input which) { return {target_, target_.inputs()[which]}; }

  /// A mixture of one expert reads its weights where they lie, which suits a few rows and saves a packed copy.
  Value* multiply_by_table(Term x) {
    const Term rows = x.move_axis(0, 1);
    return rows.then(ExpertMatMul{}, {tied_table_, x.ints({0}).expand(rows.sizes(0, 2))}).move_axis(0, 1);
  }

  bool counts_mask(const Node& node) const {
    const auto* reduce = node.as<Reduce>();
    return reduce && reduce->kind == ReduceKind::Sum && before_casts(node.input(0)) == mask_ &&
           node.output()->shape == Dims{1, 1};
  }

  Graph& target_;
  Replay copy_;
  CacheRewriter caches_;
  const Value* mask_ = nullptr;
  std::unordered_map<const Value*, Value*> last_rows_;
  const Node* tied_product_ = nullptr;
  Value* tied_table_ = nullptr;
};

}  // namespace

DecoderGraph::DecoderGraph(const ModelFile& file, DataType cache_type, bool is_on_host) {
  const DecoderPorts ports(file.signatures()[0]);
  const Dim fresh = Dim::fresh();
  Graph source = import_decoder(file, ports, fresh);
  const UncountedNodes uncounted;
  canonicalize(source);

  Value* logits = source.outputs()[ports.logits];
  require(is_real(logits->type) && (logits->rank() == 2 || logits->rank() == 3) && logits->shape.back().known(),
          "output 'logits' must be real numbers of shape [batch, tokens, vocabulary], not ", logits->type,
          logits->shape);
  vocabulary = logits->shape.back().number();
  has_logits_for_each_token = logits->rank() == 3 && logits->shape[1] == fresh;
  const size_t tokens = std::ranges::find(ports.roles, Role::Tokens) - ports.roles.begin();
  most_positions = find_most_positions(source, source.inputs()[tokens], fresh);

  Rewriter rewriter(source, graph, fresh);
  for (size_t k = 0; k < ports.roles.size(); ++k) rewriter.bind_input(source.inputs()[k], ports.roles[k]);
  std::vector<const Node*> appends;
  for (const auto& [input, output] : ports.states) {
    const Value* past = source.inputs()[input];
    const Node* append = appends.emplace_back(find_append_of_tokens(past, source.outputs()[output], fresh));
    if (append) {
      const Dims& rows = append->input(1)->shape;
      const DataType type = is_real(past->type) ? cache_type : past->type.data_type();
      states.push_back(
          {type, {1, rows[1].number(), 0, rows[3].number()}, true, type == DataType::Float16 && past->type != type});
    } else {
      states.push_back({past->type.data_type(), starting_shape(past, source.outputs()[output])});
    }
    rewriter.bind_state(past, states.back(), append);
  }
  const std::vector<bool> tail = find_tail(source, ports.logits, fresh);
  for (const Node* node : source.nodes()) {
    if (const Value* table = is_on_host && tail[node->id] ? find_float_table(*node) : nullptr)
      rewriter.tie(table, node);
  }
  for (const Node* node : source.nodes()) rewriter.rewrite(*node, tail[node->id]);

  graph.add_output(
      (has_logits_for_each_token ? rewriter.last_rows(logits) : rewriter.copy(logits)).cast(DataType::Float32));
  for (size_t k = 0; k < states.size(); ++k) {
    graph.add_output(appends[k] ? rewriter.cache_after(appends[k])
                                : rewriter.copy(source.outputs()[ports.states[k].output]));
  }
  graph.tidy();
  passes::eliminate_common_subexpressions(graph);
  graph.has_prologue = !graph.inputs()[kMask]->uses.empty() || !graph.inputs()[kEarlier]->uses.empty();
}

}  // namespace ferrule::language
