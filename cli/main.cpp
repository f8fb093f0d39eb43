#include <csignal>
#include <cstdio>
#include <new>

#include "commands/commands.h"
#include "terminal/style.h"

namespace ferrule::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kBadUsage = 2;

/// Called as ExecuteNetwork, the program is that one command, which shows its help if it is given nothing.
std::vector<std::string> arguments_of(std::vector<std::string> words) {
  if (words.empty()) return words;
  if (!("/" + words[0]).ends_with("/ExecuteNetwork")) return {words.begin() + 1, words.end()};
  words[0] = "execute-network";
  if (words.size() == 1) words.emplace_back("--help");
  return words;
}

void execute(std::vector<std::string> arguments) {
  const std::vector<Command> commands{
      run_command(),     eval_command(),    compare_command(),         bench_command(),
      profile_command(), report_command(),  inspect_command(),         devices_command(),
      tune_command(),    conform_command(), execute_network_command(), finetune_command(),
  };
  if (const Command* command = parse(commands, std::move(arguments))) command->execute();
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
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on the size of files then gives an error, as a full disk does.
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
