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

void declare(Flags& flags, ProfileOptions& options) {
  add_timing_flags(flags, options);
  flags.text("--trace", "FILE", options.trace, "Also write a trace, which ui.perfetto.dev opens");
}

void profile(const ProfileOptions& options) {
  Session session(load_model(options), options.session);
  const ProfileReport report = measure_steps(session, options);
  if (!options.trace.empty()) write_file(options.trace, {trace_of(report, options.model).text()});
  if (options.json) {
    print_json(report);
  } else {
    print_text(report);
  }
}

}  // namespace

Command profile_command() {
  return {{.name = "profile",
           .summary = "Time each step of a run",
           .examples = {"ferrule profile model.onnx", "ferrule profile model.onnx --threads 1 --trace trace.json"}},
          declare,
          profile};
}

}  // namespace ferrule::cli
