#include "language/ports.h"

#include <algorithm>
#include <filesystem>

#include "base/fail.h"
#include "base/system/paths.h"
#include "formats/foreign_files.h"
#include "runtime/compile/ports.h"

namespace ferrule::language {
namespace {

std::optional<Role> role_named(std::string_view name) {
  constexpr std::pair<std::string_view, Role> kNames[] = {
      {"input_ids", Role::Tokens},          {"tokens", Role::Tokens},
      {"attention_mask", Role::Mask},       {"position_ids", Role::Positions},
      {"cache_position", Role::Positions},  {"input_pos", Role::Positions},
      {"write_indices", Role::Start},       {"nonpad_kv_seqlen", Role::End},
      {"use_cache_branch", Role::UsesCache}};
  const auto* found = std::ranges::find(kNames, name, &std::pair<std::string_view, Role>::first);
  return found == std::end(kNames) ? std::nullopt : std::optional(found->second);
}

/// The name without the words that tell a state's input from its output, so "past_key_values.0.key" and "present.0.key"
/// both give "0.key.".
std::string state_name(std::string name) {
  constexpr std::string_view kPair = "key_values";
  constexpr std::string_view kWhen[] = {"",      "past",   "present", "in",   "out",
                                        "input", "output", "new",     "next", "updated"};
  if (const size_t at = name.find(kPair); at != std::string::npos) name.erase(at, kPair.size());
  std::string rest;
  for (size_t begin = 0, end = 0; begin < name.size(); begin = end + 1) {
    end = std::min(name.find_first_of("._/", begin), name.size());
    const std::string word = name.substr(begin, end - begin);
    if (std::ranges::count(kWhen, word) == 0) rest += word + ".";
  }
  return rest;
}

}  // namespace

DecoderPorts::DecoderPorts(const Signature& signature) {
  const auto& [inputs, outputs] = std::tie(signature.inputs, signature.outputs);
  const auto is_tokens = [](const Port& port) { return role_named(port.name) == Role::Tokens; };
  require(std::ranges::count_if(inputs, is_tokens) == 1,
          "this is no decoder: it has no input 'input_ids'; its inputs are ", names_of(inputs));
  const std::optional<size_t> found = find_port(outputs, "logits");
  if (!found) fail("this is no decoder: it has no output 'logits'; its outputs are ", names_of(outputs));
  logits = *found;

  std::vector<std::string> output_states;
  for (const Port& output : outputs) output_states.push_back(state_name(output.name));
  for (const Port& input : inputs) {
    require(input.shape.has_value(), "input '", input.name, "' has no declared rank");
    if (roles.emplace_back(role_named(input.name).value_or(Role::State)) != Role::State) continue;
    const auto partner = std::ranges::find(output_states, state_name(input.name));
    require(partner != output_states.end(), "input '", input.name,
            "' is not tokens, a mask or positions, and no output continues it as a cache; run the model in a Session");
    states.push_back({roles.size() - 1, static_cast<size_t>(partner - output_states.begin())});
  }
  require(!states.empty(), "the model has no KV cache among its inputs; export it with its past, as with ",
          kExportCommand);
}

std::string find_decoder_file(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code unreadable;
  if (!fs::is_directory(path_of(path), unreadable)) return path;
  std::vector<std::string> models;
  std::vector<std::string> foreign;
  for (const fs::path& folder : {path_of(path), path_of(path) / "onnx"}) {
    if (fs::exists(folder / "model.onnx", unreadable)) return utf8_of(folder / "model.onnx");
    for (const fs::path& file : fs::directory_iterator(folder, unreadable)) {
      if (utf8_of(file.filename()).starts_with('.')) continue;
      if (file.extension() == ".onnx") models.push_back(utf8_of(file));
      if (file.extension() == ".gguf" || file.extension() == ".safetensors") foreign.push_back(utf8_of(file));
    }
  }
  std::ranges::sort(models);
  require(models.size() <= 1, "the folder has several models, so name one of ", models);
  // Opening such a file says what it is, and how to export it.
  if (models.empty() && !foreign.empty()) return std::ranges::min(foreign);
  require(!models.empty(), "the folder has no .onnx file");
  return models[0];
}

}  // namespace ferrule::language
