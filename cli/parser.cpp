// The only file that sees CLI11.

#include <CLI/CLI.hpp>

#include "command.h"

namespace ferrule::cli {
namespace {

void add_flag(CLI::App& app, const Flag& flag) {
  const auto take = [&flag](const std::string& value) {
    try {
      flag.take(value);
    } catch (const UsageError& error) {
      throw UsageError(flag.names.substr(flag.names.rfind(',') + 1) + ": " + error.what());
    }
  };
  const auto take_switch = [take] { take(""); };
  CLI::Option* option = flag.value.empty() ? app.add_flag_callback(flag.names, take_switch, flag.help)
                                           : app.add_option_function<std::string>(flag.names, take, flag.help);
  option->type_name(flag.value)->required(flag.required);
  if (flag.names.starts_with('-')) option->trigger_on_parse();
}

void add_command(CLI::App& app, const Command& command) {
  CLI::App& subcommand = *app.add_subcommand(command.about.name, command.about.summary);
  for (const Flag& flag : command.flags.all()) add_flag(subcommand, flag);
  std::string footer = "Examples:";
  for (const std::string& example : command.about.examples) footer += "\n  " + example;
  subcommand.footer(footer);
}

}  // namespace

const Command* parse(std::span<const Command> commands, std::vector<std::string> arguments) {
  CLI::App app("Runs neural networks from ONNX and TFLite files.", "ferrule");
  app.set_version_flag("--version", "ferrule " FERRULE_VERSION);
  app.require_subcommand(1);
  for (const Command& command : commands) add_command(app, command);

  std::reverse(arguments.begin(), arguments.end());
  try {
    app.parse(arguments);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return nullptr;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  return &*std::ranges::find_if(commands, [&](const Command& c) { return app.got_subcommand(c.about.name); });
}

}  // namespace ferrule::cli
