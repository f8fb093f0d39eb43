#include <cstdio>
#include <new>

#include "commands/commands.h"
#include "terminal/style.h"

namespace ferrule::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kBadUsage = 2;

void execute(std::vector<std::string> arguments) {
  const std::vector<Command> commands{
      run_command(),    eval_command(),    compare_command(), bench_command(), profile_command(),
      report_command(), inspect_command(), devices_command(), tune_command(),  conform_command(),
  };
  if (const Command* command = parse(commands, std::move(arguments))) command->execute();
  if (std::fflush(stdout) != 0) throw Error("cannot write to standard output");
}

int report(const char* message, int status) {
  print_error(message);
  return status;
}

}  // namespace
}  // namespace ferrule::cli

int main(int argc, char** argv) {
  using namespace ferrule::cli;
  try {
    execute({argv + 1, argv + argc});
    return 0;
  } catch (const UsageError& error) {
    return report(error.what(), kBadUsage);
  } catch (const std::bad_alloc&) {
    return report("out of memory", kFailed);
  } catch (const std::exception& error) {
    return report(error.what(), kFailed);
  }
}
