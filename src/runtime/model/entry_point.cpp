#include "runtime/model/entry_point.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/budget.h"
#include "base/fail.h"
#include "ops/replay.h"
#include "passes/passes.h"
#include "runtime/compile/ports.h"
#include "runtime/model/packed_constants.h"
#include "runtime/model/state_shapes.h"
#include "tensor/objects.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

/// Larger inputs are data, and would make a new program for every run.
constexpr int64_t kMaxConstantInput = 4096;

/// Files often leave out or misstate what an output is, so only its name and those of its free axes are kept.
Port corrected(const Port& declared, const TensorInfo& result) {
  std::vector<Axis> axes = axes_of(result.shape);
  for (size_t k = 0; declared.shape && declared.shape->size() == axes.size() && k < axes.size(); ++k) {
    if (axes[k].size == Axis::kFree) axes[k].name = (*declared.shape)[k].name;
  }
  return {declared.name, result.type, axes, declared.item_type, declared.keys};
}

std::optional<Graph> try_import(const ModelFile& file, size_t signature, std::span<const TensorInfo> inputs) {
  try {
    return file.import(signature, inputs);
  } catch (const NeedsInputs&) {
    return std::nullopt;
  }
}

std::vector<ExcludedSize> excluded_sizes(const Graph& graph, std::span<const TensorInfo> inputs) {
  std::vector<ExcludedSize> excluded;
  for (const Dim nonzero : graph.assumed_nonzero) {
    for (size_t k = 0; k < inputs.size(); ++k) {
      for (size_t axis = 0; axis < inputs[k].rank(); ++axis) {
        const Dim size = inputs[k].shape[axis];
        if (size.known()) continue;
        if ((size - nonzero).known()) {
          excluded.push_back({k, axis, (size - nonzero).number()});
        } else if ((nonzero / size).known()) {
          excluded.push_back({k, axis, 0});
        }
      }
    }
  }
  return excluded;
}

/// Of those that name ports of the signature.
std::vector<Tie> positions_of(std::span<const StateTie> ties, const Signature& signature) {
  std::vector<Tie> positions;
  for (const StateTie& names : ties) {
    const auto output = find_port(signature.outputs, names.output);
    const auto input = find_port(signature.inputs, names.input);
    if (output && input) positions.push_back({*output, *input});
  }
  return positions;
}

bool avoids(std::span<const Binding> given, std::span<const ExcludedSize> excluded) {
  return std::ranges::none_of(excluded, [&](const ExcludedSize& x) { return given[x.input].shape[x.axis] == x.size; });
}

}  // namespace

bool Specialization::suits(std::span<const Binding> given) const {
  for (size_t k = 0; k < inputs.size(); ++k) {
    const Shape& shape = given[k].shape;
    const Dims& assumed = inputs[k].shape;
    const auto agree = [](int64_t size, Dim dim) { return !conflict(size, dim); };
    if (!std::equal(shape.begin(), shape.end(), assumed.begin(), assumed.end(), agree)) return false;
    const Tensor& constant = inputs[k].data;
    if (!constant || constant.size() == 0) continue;
    if (!given[k].data || std::memcmp(constant.data(), given[k].data, constant.byte_size()) != 0) return false;
  }
  return avoids(given, excluded);
}

EntryPoint::EntryPoint(const ModelSource& source, const OpenedFile& opened, size_t index, const Backends& backends,
                       const CompileOptions& options, const Limits& limits, std::span<const StateTie> ties)
    : source_(source),
      index_(index),
      backends_(backends),
      options_(options),
      limits_(limits),
      declared_(opened.file->signatures()[index]),
      visible_(declared_) {
  try {
    import_general(opened, ties);
  } catch (const Error& error) {
    if (opened.file->signatures().size() == 1) throw;
    refusal_ = error.what();
  }
  for (const StateTie& names : ties) tie(names);
  unit_state_shapes_ = starting_shapes_for_unit_sizes(*this);
}

void EntryPoint::check_usable() const { require(is_usable(), refusal_); }

void EntryPoint::import_general(const OpenedFile& opened, std::span<const StateTie> ties) {
  std::vector<TensorInfo> inputs;
  for (const Port& port : declared().inputs) {
    if (port.shape) inputs.push_back(general_info(port, port.shape->size()));
  }
  if (auto graph =
          inputs.size() == declared().inputs.size() ? try_import(*opened.file, index_, inputs) : std::nullopt) {
    // A named signature usually repeats the main entry point, so its weights are packed only if it is run. One with
    // states cannot wait: a session offers those from the start.
    if (index_ == 0 || !graph->states.empty()) {
      general_ = compile(std::move(inputs), std::move(*graph), opened, positions_of(ties, declared_));
    }
    const Values& results = general_ ? general_->program.graph->outputs() : graph->outputs();
    for (size_t k = 0; k < visible_.outputs.size(); ++k) {
      visible_.outputs[k] = corrected(visible_.outputs[k], *results[k]);
    }
  }
}

Graph EntryPoint::graph_for(std::vector<TensorInfo> inputs) const {
  const OpenedFile opened = general_ ? OpenedFile() : source_.open();
  return within(limits_, [&] {
    if (!general_) return opened.file->import(index_, inputs);
    const Graph& graph = *general_->program.graph;
    for (size_t k = inputs.size(); k < graph.inputs().size(); ++k) inputs.push_back(*graph.inputs()[k]);
    return replay(graph, inputs);
  });
}

std::optional<Graph> EntryPoint::trace(std::vector<TensorInfo> inputs) const {
  try {
    return graph_for(std::move(inputs));
  } catch (const Error&) {
    return std::nullopt;  // The shapes are a guess. If the caller's are at fault, the run says so.
  }
}

std::vector<Port> EntryPoint::outputs_for(std::span<const Shape> shapes) const {
  check_usable();
  require(ties_.empty(), "the outputs of a model with tied inputs depend on its state");
  check_count(declared_.inputs, shapes.size(), "input");
  std::vector<TensorInfo> inputs;
  for (size_t k = 0; k < shapes.size(); ++k) {
    element_count(shapes[k]);  // Rejects negative sizes.
    check_shape(declared_.inputs[k], shapes[k]);
    inputs.push_back({declared_.inputs[k].type, Dims(shapes[k])});
  }
  std::vector<Port> outputs = visible_.outputs;
  try {
    const Graph graph = graph_for(std::move(inputs));
    for (size_t k = 0; k < outputs.size(); ++k) outputs[k] = corrected(outputs[k], *graph.outputs()[k]);
  } catch (const NeedsInputs&) {
    return outputs;
  }
  return outputs;
}

void EntryPoint::tie(const StateTie& names) {
  const auto output = find_port(visible_.outputs, names.output);
  const auto input = find_port(visible_.inputs, names.input);
  if (index_ != 0 && !(output && input)) return;
  if (!output)
    fail("there is no output '", names.output, "' to keep as state; the outputs are ", names_of(visible_.outputs));
  if (!input)
    fail("there is no input '", names.input, "' to keep as state; the inputs are ", names_of(visible_.inputs));
  const Port& from = visible_.outputs[*output];
  const Port& to = visible_.inputs[*input];
  require(from.type == to.type, "output '", from.name, "' is ", from.type, ", so it cannot feed input '", to.name,
          "', which is ", to.type);
  require(!holds_objects(to.type), "input '", to.name, "' holds strings, so it cannot be state");
  require(to.shape.has_value(), "input '", to.name, "' has no declared rank, so it cannot be state");
  ties_.push_back(
      {find_port(declared().outputs, from.name).value_or(0), find_port(declared().inputs, to.name).value_or(0)});
  visible_.outputs.erase(visible_.outputs.begin() + static_cast<ptrdiff_t>(*output));
  visible_.inputs.erase(visible_.inputs.begin() + static_cast<ptrdiff_t>(*input));
}

std::shared_ptr<const Specialization> EntryPoint::compile(std::vector<TensorInfo> inputs, Graph graph,
                                                          const OpenedFile& opened,
                                                          std::span<const Tie> may_grow) const {
  const UncountedNodes uncounted;
  std::vector<ExcludedSize> excluded = excluded_sizes(graph, inputs);
  canonicalize(graph);
  std::vector<Tie> growing = let_states_grow(graph, may_grow);
  PackedConstants packed(graph, opened.own);
  CompileOptions options = options_;
  options.on_packed = [&](const Tensor& constant) { packed.release(constant); };
  Program program = ferrule::compile(std::make_shared<Graph>(std::move(graph)), backends_, options);
  drop_absorbed_constants(program);
  return std::make_shared<const Specialization>(
      Specialization{std::move(inputs), std::move(excluded), std::move(program), std::move(growing)});
}

/// Assumes as little of the inputs as the importer allows, so that the program suits as many later runs as it can.
std::shared_ptr<const Specialization> EntryPoint::compile_for(std::span<const Binding> given) const {
  const std::vector<Port>& ports = declared().inputs;
  const OpenedFile opened = source_.open();
  const auto import = [&](std::span<const TensorInfo> inputs) {
    std::optional<Graph> graph = within(limits_, [&] { return try_import(*opened.file, index_, inputs); });
    if (graph && !avoids(given, excluded_sizes(*graph, inputs))) graph.reset();
    return graph;
  };
  const auto finish = [&](std::vector<TensorInfo>& inputs, Graph& graph) {
    return within(limits_, [&] { return compile(std::move(inputs), std::move(graph), opened); });
  };
  std::vector<TensorInfo> ranks;
  std::vector<TensorInfo> shapes;
  for (size_t k = 0; k < ports.size(); ++k) {
    ranks.push_back(general_info(ports[k], given[k].shape.size()));
    shapes.push_back({ports[k].type, Dims(given[k].shape)});
  }
  for (std::vector<TensorInfo>* inputs : {&ranks, &shapes}) {
    if (auto graph = import(*inputs)) return finish(*inputs, *graph);
  }

  std::vector<TensorInfo> inputs = shapes;
  for (size_t k = 0; k < ports.size(); ++k) {
    const Shape& shape = given[k].shape;
    void* data = given[k].data;
    const int64_t count = element_count(shape);
    if ((data || count == 0) && count <= kMaxConstantInput) inputs[k].data = Tensor(ports[k].type, shape, data).clone();
  }
  Graph graph = within(limits_, [&] { return opened.file->import(index_, inputs); });
  const auto loosen = [&](const std::vector<TensorInfo>& looser, ptrdiff_t begin, ptrdiff_t end) {
    std::vector<TensorInfo> trial = inputs;
    std::copy(looser.begin() + begin, looser.begin() + end, trial.begin() + begin);
    std::optional<Graph> other = import(trial);
    if (!other) return false;
    inputs = std::move(trial);
    graph = *std::move(other);
    return true;
  };
  // Each try is a whole import, and few inputs matter, so the search halves ranges of them.
  for (std::vector<std::pair<ptrdiff_t, ptrdiff_t>> ranges{{0, std::ssize(ports)}}; !ranges.empty();) {
    const auto [begin, end] = ranges.back();
    ranges.pop_back();
    if (loosen(ranks, begin, end)) continue;
    if (end - begin > 1) {
      ranges.emplace_back((begin + end) / 2, end);
      ranges.emplace_back(begin, (begin + end) / 2);
    } else if (end > begin && inputs[begin].data && !all_known(ranks[begin].shape)) {
      loosen(shapes, begin, end);
    }
  }
  return finish(inputs, graph);
}

std::shared_ptr<const Specialization> EntryPoint::find(FunctionRef<bool(const Specialization&)> suits) const {
  if (general_ && suits(*general_)) return general_;
  const TableLock lock;
  const auto* known = special_.find([&](const auto& other) { return suits(*other); });
  return known ? *known : nullptr;
}

std::shared_ptr<const Specialization> EntryPoint::latest() const {
  return find([](const Specialization& /*any*/) { return true; });
}

std::shared_ptr<const Specialization> EntryPoint::specialize(std::span<const Binding> inputs) const {
  const std::lock_guard turn(compiling_);
  if (auto known = find([&](const Specialization& other) { return other.suits(inputs); })) return known;
  const std::shared_ptr<const Specialization> compiled = compile_for(inputs);
  // The program that makes room may be a plug-in's, so this copy keeps it until the lock is released.
  decltype(special_) earlier;
  const TableLock lock;
  earlier = special_;
  return special_.add(compiled);
}

}  // namespace ferrule
