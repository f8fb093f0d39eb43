#include "inputs/model.h"

#include <algorithm>
#include <charconv>

#include "files/files.h"

namespace ferrule::cli {

Model load_model(const std::string& path, const LoadOptions& options) {
  Model model = Model::load(path, options);
  std::ranges::for_each(model.paths(), protect_input);
  return model;
}

Model load_model(const Options& options) {
  Model model = load_model(options.model, options.load);
  LoadOptions with_inputs = options.load;
  for (const Port& port : model.optional_inputs()) {
    const auto names_it = [&](const std::string& argument) { return argument.starts_with(port.name + '='); };
    const auto gives_it = [&](const RunArguments& run) { return std::ranges::any_of(run.files, names_it); };
    if (std::ranges::any_of(options.runs, gives_it)) with_inputs.inputs.push_back(port.name);
  }
  return with_inputs.inputs == options.load.inputs ? model : load_model(options.model, with_inputs);
}

StreamOptions stream_options_for(const Model& model, StreamOptions given) {
  for (const char* key : {"sample_rate", "sampling_rate"}) {
    const auto entry = model.metadata().find(key);
    if (given.rate > 0 || entry == model.metadata().end()) continue;
    const char* const end = entry->second.data() + entry->second.size();
    double rate = 0;
    const bool is_number = std::from_chars(entry->second.data(), end, rate).ptr == end;
    if (is_number && rate >= 1 && rate <= kHighestRate) given.rate = static_cast<int>(rate);
  }
  return given;
}

}  // namespace ferrule::cli
