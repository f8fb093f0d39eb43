#include <filesystem>

#include "commands/commands.h"
#include "files/files.h"
#include "inputs/model.h"
#include "reports/measure.h"
#include "reports/page.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

struct ReportOptions : TimingOptions {
  std::string page;
};

void declare(CLI::App& command, ReportOptions& options) {
  add_timing_flags(command, options);
  command.add_option("-o,--output", options.page, "The page (default: report.html, or none with --json)")
      ->type_name("FILE");
}

void report(const ReportOptions& options) {
  Session session(load_model(options), options.session);
  const ProfileReport profile = measure_steps(session, options);
  const Json data = page_data(std::filesystem::path(options.model).filename().string(), session, profile,
                              options.signature.empty() ? step_graph(session.model()) : std::vector<Vertex>());
  const std::string path = options.page.empty() && !options.json ? "report.html" : options.page;
  if (!path.empty()) write_file(path, {page_of(data)});
  if (options.json) {
    print_json(data);
  } else {
    fmt::print("Wrote {}.\n", printable(path));
  }
}

}  // namespace

void add_report_command(CLI::App& app) {
  define(add_command(app, "report", "Write a web page of the graph, the time and the memory",
                     {"ferrule report model.onnx -o model.html"}),
         declare, report);
}

}  // namespace ferrule::cli
