#include "commands/commands.h"
#include "inputs/model.h"
#include "inputs/ports.h"
#include "options.h"
#include "port_shapes.h"
#include "reports/reports.h"
#include "reports/step_graph.h"
#include "terminal/describe.h"
#include "terminal/table.h"

namespace ferrule::cli {
namespace {

std::optional<size_t> arena_bytes(Session& session, const std::vector<Port>& inputs, const std::string& signature) {
  std::vector<Shape> shapes;
  for (const Port& port : inputs) {
    const std::optional<Shape> shape = fixed_shape(port);
    if (!shape) return std::nullopt;
    shapes.push_back(*shape);
  }
  session.prepare(shapes, signature);
  return session.arena_bytes();
}

struct InspectOptions : Options {
  bool nodes = false;
  bool dot = false;
};

void declare(CLI::App& command, InspectOptions& options) {
  add_model_flags(command, options);
  command.add_flag("--nodes", options.nodes, "List the model's own nodes and tensors instead");
  command.add_flag("--dot", options.dot, "Print the graph of the steps for Graphviz instead");
  add_json_flag(command, options.json);
}

void print_nodes(const std::vector<NodeInfo>& nodes, bool as_json) {
  const auto node_json = [](const NodeInfo& node) {
    return Json::object({{"name", node.name},
                         {"operators", node.operators},
                         {"inputs", node.inputs},
                         {"outputs", json_array(node.outputs, port_json)}});
  };
  if (as_json) return print_json(Json::object({{"nodes", json_array(nodes, node_json)}}));
  std::vector<Row> rows{{"operators", "type", "tensor"}};
  for (const NodeInfo& node : nodes) {
    for (const Port& port : node.outputs) {
      rows.push_back(
          {node.operators, describe(port), port.name + (node.name == port.name ? "" : "  of node " + node.name)});
    }
  }
  print_table(rows, 0);
}

void print_graph(const Model& model, const InspectOptions& options) {
  if (options.dot && (options.nodes || options.json)) throw UsageError("--dot goes with neither --nodes nor --json");
  if (!options.signature.empty())
    throw UsageError("--nodes and --dot show the main entry point: leave out --signature");
  if (model.steps().empty() && model.nodes().empty())
    fail("the model has no nodes, or none until a run gives it inputs");
  if (options.dot) {
    fmt::print("{}", dot_of(step_graph(model)));
  } else {
    print_nodes(model.nodes(), options.json);
  }
}

void inspect(const InspectOptions& options) {
  const Model model = load_model(options);
  if (options.nodes || options.dot) return print_graph(model, options);
  Session session(model, options.session);
  const std::vector<Port> inputs = with_shapes(model.inputs(options.signature), options.runs[0].shapes);
  // First, since preparing is what compiles a model whose ranks were unknown.
  const std::optional<size_t> arena = arena_bytes(session, inputs, options.signature);
  const InspectReport report{.inputs = inputs,
                             .outputs = model.outputs(options.signature),
                             .signatures = model.signatures(),
                             .states = session.state_names(),
                             .steps = Steps(options.signature.empty() ? session.steps() : std::vector<StepInfo>{}),
                             .weight_bytes = model.weight_bytes(),
                             .arena_bytes = arena};
  if (options.json) {
    print_json(report);
  } else {
    print_text(report);
  }
}

}  // namespace

void add_inspect_command(CLI::App& app) {
  define(add_command(app, "inspect", "Show inputs, outputs, steps and memory",
                     {"ferrule inspect model.tflite", "ferrule inspect model.onnx --nodes",
                      "ferrule inspect model.onnx --dot | dot -Tsvg > model.svg"}),
         declare, inspect);
}

}  // namespace ferrule::cli
