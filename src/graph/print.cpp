#include "graph/graph.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

std::string references(const Values& values) {
  std::string out;
  for (const Value* value : values) {
    if (!out.empty()) out += ", ";
    if (!value) {
      out += "-";
    } else if (value->data && !value->producer) {
      out += text("const ", value->type, value->shape);
    } else {
      out += text("%", value->id);
    }
  }
  return out;
}

std::string declaration(const Value& value) { return text("%", value.id, ": ", value.type, value.shape); }

}  // namespace

std::string describe(const Node& node) { return text("node '", node.name, "' (", node.op.name(), ")"); }

void append(std::string& out, const Graph& graph) {
  for (const Value* input : graph.inputs()) out += text(declaration(*input), " = input '", input->name, "'\n");
  for (const Node* node : graph.nodes()) {
    for (const Value* output : node->outputs) out += text(declaration(*output), " ");
    out += text("= ", node->op, "(", references(node->inputs), ")\n");
  }
  out += text("return ", references(graph.outputs()), "\n");
}

}  // namespace ferrule
