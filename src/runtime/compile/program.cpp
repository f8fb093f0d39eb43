#include "runtime/compile/program.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "ferrule/ops/reshaping.h"
#include "ops/control_flow.h"
#include "runtime/compile/assign.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

/// Cuts a list of tasks into stages, and finds what crosses their borders.
class Stager {
 public:
  Stager(const Graph& graph, const Backends& backends, const CompileOptions& options)
      : backends_(backends), options_(options), records_(graph.value_count()) {}

  void add(Task task) {
    if (task.kind == Task::Kind::ControlFlow) return end_with(std::move(task));
    bool waits = false;
    for_each_input(task, [&](const Value* input, bool decides_sizes) {
      waits |= decides_sizes && records_[input->id].stage == current() && !records_[input->id].folded;
    });
    if (waits) stages_.emplace_back();
    for_each_input(task, [&](const Value* input, bool decides_sizes) { bring_in(input, decides_sizes); });
    for (const Node* node : task.compiled.nodes) {
      for (const Value* output : node->outputs) {
        records_[output->id] = {.stage = current(), .folded = task.kind == Task::Kind::Fold};
      }
    }
    for (const Operand& output : task.compiled.outputs) return_if_asked(output.value);
    stages_.back().tasks.push_back(std::move(task));
  }

  void start_stage() {
    if (!stages_.back().tasks.empty()) stages_.emplace_back();
  }

  /// The last stage copies the outputs that no task makes.
  std::vector<Stage> finish(const Values& outputs) {
    for (size_t k = 0; k < outputs.size(); ++k) {
      if (records_[outputs[k]->id].stage != kNone) continue;
      bring_in(outputs[k], false);
      stages_.back().outputs.push_back({outputs[k], k});
    }
    return std::move(stages_);
  }

 private:
  static constexpr size_t kNone = SIZE_MAX;

  struct Record {
    /// None for the graph's inputs and for the results of control flow, which have memory of their own.
    size_t stage = kNone;
    bool folded = false;
    bool sent_out = false;
    /// The last stage that has the value among its inputs, and the position there.
    size_t input_of = kNone;
    size_t input_index = 0;
  };

  size_t current() const { return stages_.size() - 1; }

  static void for_each_input(const Task& task, FunctionRef<void(const Value*, bool decides_sizes)> visit) {
    const std::unordered_set<const Node*> fused(task.compiled.nodes.begin(), task.compiled.nodes.end());
    for (const Node* node : task.compiled.nodes) {
      const bool reads_elements = task.kind == Task::Kind::Fold && !node->as<ShapeOf>();
      for (size_t k = 0; k < node->inputs.size(); ++k) {
        const Value* input = node->inputs[k];
        if (!input || input->data || fused.contains(input->producer)) continue;
        visit(input, reads_elements || node->is_size_input(k));
      }
    }
  }

  void return_if_asked(const Value* value) {
    for (const Use& use : value->uses) {
      if (use.node) continue;
      stages_.back().outputs.push_back({value, use.index});
      records_[value->id].sent_out = true;
    }
  }

  void send_out(const Value* value) {
    Record& record = records_[value->id];
    if (record.stage == kNone || record.sent_out) return;
    stages_[record.stage].outputs.push_back({value});
    record.sent_out = true;
  }

  void bring_in(const Value* value, bool decides_sizes) {
    Record& record = records_[value->id];
    if (value->data || record.stage == current()) return;
    send_out(value);
    std::vector<Stage::Input>& inputs = stages_.back().inputs;
    if (record.input_of != current()) {
      record.input_of = current();
      record.input_index = inputs.size();
      inputs.push_back({value, false});
    }
    inputs[record.input_index].decides_sizes |= decides_sizes;
  }

  void end_with(Task control_flow) {
    for (const Operand& input : control_flow.compiled.inputs) send_out(input.value);
    Stage& stage = stages_.back();
    const auto add_body = [&](const Body& body) { stage.bodies.push_back(compile(body.graph, backends_, options_)); };
    if (const auto* branch = control_flow.node().as<If>()) {
      add_body(branch->then_branch);
      add_body(branch->else_branch);
    } else {
      add_body(control_flow.node().as<Loop>()->body);
    }
    stage.control_flow = std::move(control_flow);
    stages_.emplace_back();
  }

  const Backends& backends_;
  const CompileOptions& options_;
  std::vector<Record> records_;
  std::vector<Stage> stages_ = std::vector<Stage>(1);
};

std::vector<Layout> agreed_layouts(const Graph& graph, const std::vector<Task>& tasks) {
  std::vector<Layout> layouts(graph.value_count(), Layout::Strided);
  for (const Task& task : tasks) {
    for (const auto* operands : {&task.compiled.inputs, &task.compiled.outputs}) {
      for (const auto& operand : *operands)
        layouts[operand.value->id] = std::min(layouts[operand.value->id], operand.layout);
    }
  }
  // No other layout agrees with planes, so there the writer decides, and a reader that differs gets a copy.
  for (const Task& task : tasks) {
    for (const Operand& output : task.compiled.outputs) {
      if (output.layout == Layout::Planes) layouts[output.value->id] = Layout::Planes;
    }
    for (const Operand& input : task.compiled.inputs) {
      if (input.layout == Layout::Planes && input.value->data) layouts[input.value->id] = Layout::Dense;
    }
  }
  return layouts;
}

std::vector<bool> skewed_values(const std::vector<Task>& tasks, const std::vector<Layout>& layouts) {
  std::vector<bool> skewed(layouts.size());
  for (const Task& task : tasks) {
    for (const auto* operands : {&task.compiled.inputs, &task.compiled.outputs}) {
      for (const auto& operand : *operands) {
        const Layout layout = layouts[operand.value->id];
        if (operand.prefers_skew && layout != Layout::Dense && layout != Layout::Planes)
          skewed[operand.value->id] = true;
      }
    }
  }
  // Reshaping such rows could take a copy.
  for (const Task& task : tasks) {
    if (task.kind == Task::Kind::View) skewed[task.node().input(0)->id] = false;
  }
  return skewed;
}

/// Copies, once, the constants whose strides or alignment in the file do not suit a compiled op that reads them.
void settle_constants(Graph& graph, const std::vector<Layout>& layouts) {
  for (const Node* node : graph.nodes()) {
    for (Value* input : node->inputs) {
      if (!input || !input->data || layouts[input->id] == Layout::Strided) continue;
      const Tensor& data = input->data;
      const bool aligned = reinterpret_cast<uintptr_t>(data.data()) % byte_size(data.data_type()) == 0;
      if (!aligned || !has_layout(data, layouts[input->id])) input->data = data.clone();
    }
  }
}

std::vector<std::optional<size_t>> find_updated_inputs(const Graph& graph, std::vector<Task>& tasks) {
  std::vector<std::optional<size_t>> updated(graph.outputs().size());
  const auto reads_elements = [](const Use& use) { return !use.node || !use.node->as<ShapeOf>(); };
  for (Task& task : tasks) {
    if (!task.compiled.updates_in_place) continue;
    const Value* before = task.compiled.inputs[0].value;
    const std::vector<Use>& after = task.compiled.outputs[0].value->uses;
    const auto input = std::ranges::find(graph.inputs(), before);
    if (input == graph.inputs().end() || before->data || std::ranges::count_if(before->uses, reads_elements) != 1)
      continue;
    if (std::ranges::count(after, nullptr, &Use::node) != 1) continue;
    updated[std::ranges::find(after, nullptr, &Use::node)->index] = input - graph.inputs().begin();
    task.updates_input = true;
  }
  return updated;
}

/// Moves to the front the tasks that need only the inputs and no weights, such as those that make positions and masks.
/// Returns their count.
size_t gather_prologue(const Graph& graph, std::vector<Task>& tasks) {
  std::vector<bool> is_early(graph.value_count());
  for (const Value* input : graph.inputs()) is_early[input->id] = true;
  for (const Task& task : tasks) {
    const auto& [inputs, nodes] = std::tie(task.compiled.inputs, task.compiled.nodes);
    const auto is_there = [&](const Value* x) {
      return !x || x->data || is_early[x->id] || std::ranges::count(nodes, x->producer) > 0;
    };
    const auto is_ready = [&](const Node* node) { return std::ranges::all_of(node->inputs, is_there); };
    // What needs no input may be large, and would have to be kept until it is read.
    const bool reads_input = std::ranges::any_of(inputs, [](const Operand& input) { return !input.value->data; });
    if (task.compiled.weight_bytes > 0 || !reads_input || !std::ranges::all_of(nodes, is_ready)) continue;
    for (const Node* node : nodes) {
      for (const Value* output : node->outputs) is_early[output->id] = true;
    }
  }
  const auto rest =
      std::ranges::stable_partition(tasks, [&](const Task& task) { return is_early[task.node().output()->id]; });
  return tasks.size() - rest.size();
}

void number_tasks(std::vector<Stage>& stages, size_t& next) {
  for (Stage& stage : stages) {
    for (Task& task : stage.tasks) task.id = std::exchange(next, next + task.compiled.nodes.size());
    if (stage.control_flow) stage.control_flow->id = next++;
    for (Program& body : stage.bodies) number_tasks(body.stages, next);
  }
}

}  // namespace

Program compile(std::shared_ptr<Graph> graph, const Backends& backends, const CompileOptions& options) {
  if (options.allows_16_bit_floats) backends.front()->narrow_activations(*graph);
  std::vector<Task> tasks = assign_tasks(*graph, backends, options);
  std::vector<Layout> layouts = agreed_layouts(*graph, tasks);
  std::vector<bool> skewed = skewed_values(tasks, layouts);
  settle_constants(*graph, layouts);
  std::vector<std::optional<size_t>> updated = find_updated_inputs(*graph, tasks);
  // A stage of its own is planned in each run, and the rest keep their plans.
  const size_t prologue = graph->has_prologue ? gather_prologue(*graph, tasks) : 0;
  Stager stager(*graph, backends, options);
  for (size_t k = 0; k < tasks.size(); ++k) {
    if (k == prologue) stager.start_stage();
    stager.add(std::move(tasks[k]));
  }
  std::vector<Stage> stages = stager.finish(graph->outputs());
  size_t next_id = 0;
  number_tasks(stages, next_id);
  return {std::move(graph),  std::move(stages),         std::move(layouts),
          std::move(skewed), &backends.front()->host(), std::move(updated)};
}

void drop_absorbed_constants(Program& program) {
  std::vector<size_t> absorbers(program.graph->value_count());
  for (Stage& stage : program.stages) {
    std::ranges::for_each(stage.bodies, drop_absorbed_constants);
    for (const Task& task : stage.tasks) {
      for (const Value* constant : task.compiled.absorbed) ++absorbers[constant->id];
    }
  }
  for (const Node* node : program.graph->nodes()) {
    for (Value* input : node->inputs) {
      if (!input || absorbers[input->id] != input->uses.size()) continue;
      input->type = {input->type.data_type(), 1, 0};
      input->data = filled(input->type, {}, 0).broadcast(to_shape(input->shape));
    }
  }
}

void for_each_task(const Program& program, FunctionRef<void(const Task&)> visit) {
  for (const Stage& stage : program.stages) {
    std::for_each(stage.tasks.begin(), stage.tasks.end(), visit);
    if (stage.control_flow) visit(*stage.control_flow);
    for (const Program& body : stage.bodies) for_each_task(body, visit);
  }
}

}  // namespace ferrule
