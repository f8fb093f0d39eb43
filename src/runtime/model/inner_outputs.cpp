#include "runtime/model/inner_outputs.h"

#include <algorithm>
#include <unordered_map>

#include "base/fail.h"
#include "runtime/compile/ports.h"

namespace ferrule {
namespace {

using ValuesByName = std::unordered_map<std::string, Value*>;

/// The names of ports come first, since those are what a caller has seen.
ValuesByName values_by_name(const Graph& graph, const Signature& signature) {
  ValuesByName named;
  for (size_t k = 0; k < signature.outputs.size(); ++k) named.emplace(signature.outputs[k].name, graph.outputs()[k]);
  Values all = graph.inputs();
  all.insert(all.end(), graph.outputs().begin(), graph.outputs().end());
  for (const Node* node : graph.nodes()) {
    all.insert(all.end(), node->outputs.begin(), node->outputs.end());
    std::ranges::copy_if(node->inputs, std::back_inserter(all), [](const Value* input) { return input; });
  }
  // A constant that shares a name must not hide a result.
  std::ranges::stable_partition(all, [](const Value* value) { return !value->data; });
  for (Value* value : all) named.emplace(value->name, value);
  for (Value* value : all) {
    for (const std::string& alias : value->aliases) named.emplace(alias, value);
  }
  named.erase("");
  return named;
}

/// Helps with the two usual slips: a node's name for its output's, and a part of a long name.
[[noreturn]] void fail_for_lack_of(const std::string& name, const Graph& graph) {
  constexpr size_t kMostSuggestions = 5;
  std::vector<std::string> near;
  for (const Node* node : graph.nodes()) {
    for (const Value* output : node->outputs) {
      if (output->name.empty()) continue;
      if (node->name == name) fail("'", name, "' is a node, not a tensor; its output is '", output->name, "'");
      if (near.size() < kMostSuggestions && output->name.find(name) != std::string::npos) near.push_back(output->name);
    }
  }
  fail("there is no tensor '", name, "' to give as an output", near.empty() ? "" : text("; some like it are ", near));
}

class FileWithOutputs final : public ModelFile {
 public:
  FileWithOutputs(std::unique_ptr<ModelFile> file, std::span<const std::string> names, std::span<const StateTie> ties)
      : file_(std::move(file)), signatures_(file_->signatures()) {
    const std::vector<Port>& own = file_->signatures().front().outputs;
    std::vector<Port>& ports = signatures_.front().outputs;
    ports.clear();
    for (const StateTie& tie : ties) {
      if (const auto position = find_port(own, tie.output)) ports.push_back(own[*position]);
    }
    for (const std::string& name : names) {
      const auto position = find_port(own, name);
      ports.push_back(position ? own[*position] : Port{name});
    }
  }

  const std::vector<Signature>& signatures() const override { return signatures_; }
  ModelInfo info() const override { return file_->info(); }

  Graph import(size_t signature, std::span<const TensorInfo> inputs) const override {
    Graph graph = file_->import(signature, inputs);
    if (signature != 0) return graph;
    name_tensors(graph, file_->signatures().front());
    const ValuesByName named = values_by_name(graph, file_->signatures().front());
    Values outputs;
    for (const Port& port : signatures_.front().outputs) {
      const auto found = named.find(port.name);
      if (found == named.end()) fail_for_lack_of(port.name, graph);
      outputs.push_back(found->second);
    }
    outputs.insert(outputs.end(), graph.outputs().end() - std::ssize(graph.states), graph.outputs().end());
    graph.set_outputs(outputs);
    graph.tidy();
    return graph;
  }

 private:
  std::unique_ptr<ModelFile> file_;
  std::vector<Signature> signatures_;
};

}  // namespace

void name_tensors(Graph& graph, const Signature& signature) {
  graph.tidy();
  for (size_t k = 0; k < signature.outputs.size(); ++k) graph.outputs()[k]->add_name(signature.outputs[k].name);
  ValuesByName owners = values_by_name(graph, signature);
  std::unordered_map<std::string, int> repeats;
  for (const Node* node : graph.nodes()) {
    const auto is_elsewhere = [&](const Use& use) { return use.node && use.node->name != node->name; };
    for (Value* output : node->outputs) {
      if (output->name.empty() && std::ranges::any_of(output->uses, is_elsewhere)) output->name = node->name;
      if (output->name.empty()) continue;
      const std::string wanted = output->name;
      while (owners.emplace(output->name, output).first->second != output) {
        output->name = text(wanted, '#', ++repeats[wanted] + 1);
      }
    }
  }
}

std::unique_ptr<ModelFile> with_outputs(std::unique_ptr<ModelFile> file, std::span<const std::string> names,
                                        std::span<const StateTie> ties) {
  return std::make_unique<FileWithOutputs>(std::move(file), names, ties);
}

}  // namespace ferrule
