#include "reports/step_graph.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

Vertex port_vertex(const Port& port, const char* role) {
  return {{.name = port.name, .operators = role, .output = describe(port)}};
}

/// Graphviz reads escapes after a backslash, and entities after an ampersand.
std::string escaped_for_dot(std::string_view text) {
  std::string result;
  for (const char letter : printable(text)) {
    if (letter == '"' || letter == '\\') result += '\\';
    result += letter;
    if (letter == '&') result += "amp;";
  }
  return result;
}

/// Converters join the names of all that they fuse, which would make a box as wide as a page.
std::string wrapped(std::string_view name) {
  constexpr size_t kWidth = 48;
  std::string lines;
  while (!name.empty()) {
    const size_t length = std::min(name.find_first_of("/;", kWidth), name.size() - 1) + 1;
    lines += escaped_for_dot(name.substr(0, length)) + "\\n";
    name.remove_prefix(length);
  }
  return lines;
}

}  // namespace

std::vector<Vertex> step_graph(const Model& model) {
  std::vector<Vertex> graph;
  std::map<std::string, size_t> writers;
  std::set<std::string> sizes;
  for (const Port& port : model.inputs()) {
    writers[port.name] = graph.size();
    graph.push_back(port_vertex(port, "input"));
  }
  for (const StepInfo& step : model.steps()) {
    if (step.is_shape_arithmetic) {
      sizes.insert(step.writes.begin(), step.writes.end());
      continue;
    }
    Vertex vertex{step};
    for (const std::string& tensor : step.reads) {
      if (sizes.contains(tensor)) continue;
      const auto [writer, is_state] = writers.emplace(tensor, graph.size());
      if (is_state) graph.push_back({{.name = tensor, .operators = "state"}});
      if (std::ranges::count(vertex.sources, writer->second) == 0) vertex.sources.push_back(writer->second);
    }
    for (const std::string& tensor : step.writes) writers[tensor] = graph.size();
    graph.push_back(std::move(vertex));
  }
  for (const Port& port : model.outputs()) {
    graph.push_back(port_vertex(port, "output"));
    if (writers.contains(port.name)) graph.back().sources.push_back(writers[port.name]);
  }
  return graph;
}

std::string color_of_backend(const std::string& backend) {
  constexpr std::array kOthers{"#cab2d6", "#fb9a99", "#ffed6f"};
  static const std::map<std::string, std::string> known{
      {"", "#ffffff"}, {"runtime", "#dddddd"}, {"cpu", "#a6cee3"}, {"reference", "#fdbf6f"}, {"opencl", "#b2df8a"}};
  const auto found = known.find(backend);
  return found != known.end() ? found->second : kOthers[std::hash<std::string>()(backend) % kOthers.size()];
}

std::string dot_of(const std::vector<Vertex>& graph) {
  std::string text = "digraph model {\n  node [shape=box, style=\"filled,rounded\", fontname=sans, fontsize=10];\n";
  for (size_t k = 0; k < graph.size(); ++k) {
    const StepInfo& info = graph[k].info;
    const std::string title = info.backend.empty() ? info.operators : info.operators + " (" + info.backend + ")";
    text += fmt::format("  n{} [label=\"{}\\n{}{}\", fillcolor=\"{}\"];\n", k, escaped_for_dot(title),
                        wrapped(info.name), escaped_for_dot(info.output), color_of_backend(info.backend));
    for (const size_t source : graph[k].sources) text += fmt::format("  n{} -> n{};\n", source, k);
  }
  return text + "}\n";
}

}  // namespace ferrule::cli
