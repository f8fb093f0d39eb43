#include "commands/commands.h"
#include "files/files.h"
#include "inputs/model.h"
#include "reports/measure.h"
#include "reports/trace.h"

namespace ferrule::cli {
namespace {

struct ProfileOptions : TimingOptions {
  std::string trace;
};

void declare(CLI::App& command, ProfileOptions& options) {
  add_timing_flags(command, options);
  command.add_option("--trace", options.trace, "Also write a trace, which ui.perfetto.dev opens")->type_name("FILE");
}

void profile(const ProfileOptions& options) {
  Session session(load_model(options), options.session);
  const ProfileReport report = measure_steps(session, options);
  if (!options.trace.empty()) write_file(options.trace, {text_of(trace_of(report, options.model))});
  if (options.json) {
    print_json(report);
  } else {
    print_text(report);
  }
}

}  // namespace

void add_profile_command(CLI::App& app) {
  define(add_command(app, "profile", "Time each step of a run",
                     {"ferrule profile model.onnx", "ferrule profile model.onnx --threads 1 --trace trace.json"}),
         declare, profile);
}

}  // namespace ferrule::cli
