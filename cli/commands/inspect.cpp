#include "commands/commands.h"
#include "inputs/inputs.h"
#include "reports/reports.h"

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

void declare(Flags& flags, Options& options) {
  add_model_flags(flags, options);
  add_json_flag(flags, options.json);
}

void inspect(const Options& options) {
  const Model model = Model::load(options.model, options.load);
  Session session(model, options.session);
  const std::vector<Port> inputs = with_shapes(model.inputs(options.signature), options.runs[0].shapes);
  // First, since preparing is what compiles a model whose ranks were unknown.
  const std::optional<size_t> arena = arena_bytes(session, inputs, options.signature);
  const InspectReport report{.inputs = inputs,
                             .outputs = model.outputs(options.signature),
                             .signatures = model.signatures(),
                             .states = session.state_names(),
                             .steps = Steps(options.signature.empty() ? model.steps() : std::vector<StepInfo>{}),
                             .weight_bytes = model.weight_bytes(),
                             .arena_bytes = arena};
  options.json ? print_json(report) : print_text(report);
}

}  // namespace

Command inspect_command() {
  return {{.name = "inspect",
           .summary = "Show inputs, outputs, steps and memory",
           .examples = {"ferrule inspect model.tflite"}},
          declare,
          inspect};
}

}  // namespace ferrule::cli
