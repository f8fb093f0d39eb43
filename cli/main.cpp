#include <cstdio>
#include <filesystem>
#include <new>

#include "base/system/console.h"
#include "build_options.h"
#include "commands/commands.h"
#include "ferrule/version.h"
#include "terminal/describe.h"
#include "terminal/style.h"

namespace ferrule::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kBadUsage = 2;

/// Called as ExecuteNetwork, the program is that one command, which shows its help if it is given nothing.
std::vector<std::string> arguments_of(std::vector<std::string> words) {
  if (words.empty()) return words;
  if (std::filesystem::path(words[0]).stem() != "ExecuteNetwork") return {words.begin() + 1, words.end()};
  words[0] = "execute-network";
  if (words.size() == 1) words.emplace_back("--help");
  return words;
}

std::string version_line() {
  const std::string line = fmt::format("ferrule {}", version());
  return built_without().empty() ? line : fmt::format("{}, built without {}", line, comma_separated(built_without()));
}

void execute(std::vector<std::string> arguments) {
  CLI::App app("Runs neural networks from ONNX, TFLite and Arm NN files.", "ferrule");
  app.set_version_flag("--version", version_line());
  app.require_subcommand(1);
  app.allow_windows_style_options(false);  // A path may start with a slash there too.
  app.footer("`ferrule COMMAND --help` has a command's options and examples.");
  app.option_defaults()->take_last();
  for (const auto add : {add_run_command, add_eval_command, add_compare_command, add_bench_command, add_profile_command,
                         add_report_command, add_inspect_command, add_devices_command, add_tune_command,
                         add_conform_command, add_execute_network_command}) {
    add(app);
  }
#if FERRULE_WITH_TRAINING
  add_finetune_command(app);
#endif
#if FERRULE_WITH_QUANTIZER
  add_quantize_command(app);
#endif
  std::reverse(arguments.begin(), arguments.end());
  try {
    app.parse(arguments);
  } catch (const CLI::Success& request) {
    app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw UsageError(explain(error, app));
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout)) throw Error("cannot write to standard output");
}

int report(const char* message, int status) {
  print_error(message);
  return status;
}

}  // namespace
}  // namespace ferrule::cli

int main(int argc, char** argv) {
  using namespace ferrule::cli;
  ferrule::prepare_console();
  try {
    execute(arguments_of({argv, argv + argc}));
    return 0;
  } catch (const UsageError& error) {
    return report(error.what(), kBadUsage);
  } catch (const std::bad_alloc&) {
    return report("out of memory", kFailed);
  } catch (const std::exception& error) {
    return report(error.what(), kFailed);
  }
}
