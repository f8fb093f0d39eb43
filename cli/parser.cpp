// The only file that sees CLI11.

#include <CLI/CLI.hpp>

#include "command.h"
#include "terminal/describe.h"
#include "terminal/suggest.h"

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
  const auto take_all = [take](const std::vector<std::string>& values) { std::ranges::for_each(values, take); };
  CLI::Option* option = flag.value.empty() ? app.add_flag_callback(flag.names, take_switch, flag.help)
                        : flag.many ? app.add_option_function<std::vector<std::string>>(flag.names, take_all, flag.help)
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

/// Says what is wrong with the command line, and what may be meant.
std::string explain(const CLI::ParseError& error, const CLI::App& app, const Command* command,
                    const std::vector<std::string>& commands) {
  const std::vector<std::string> left = app.remaining(true);
  if (!command) {
    const std::string list = "he commands are " + comma_separated(commands) + ".";
    if (left.empty()) return "give a command. T" + list;
    const std::string hint = did_you_mean(left[0], commands);
    return "there is no command '" + left[0] + "'" + (hint.empty() ? ". T" + list : hint);
  }
  const std::string help = "\n`ferrule " + command->about.name + " --help` has the options and examples.";
  if (left.empty()) return error.what() + help;
  if (!left[0].starts_with('-')) return "'" + left[0] + "' is one argument too many" + help;
  std::vector<std::string> names;
  for (const Flag& flag : command->flags.all()) {
    for (const std::string_view name : split(flag.names, ',')) {
      if (name.starts_with("--")) names.emplace_back(name);
    }
  }
  const std::string option = left[0].substr(0, left[0].find('='));
  return command->about.name + " has no option '" + option + "'" + did_you_mean(option, names) + help;
}

}  // namespace

const Command* parse(std::span<const Command> commands, std::vector<std::string> arguments) {
  CLI::App app("Runs neural networks from ONNX, TFLite and Arm NN files.", "ferrule");
  app.set_version_flag("--version", "ferrule " FERRULE_VERSION);
  app.require_subcommand(1);
  app.footer("`ferrule COMMAND --help` has a command's options and examples.");
  std::vector<std::string> names;
  for (const Command& command : commands) {
    add_command(app, command);
    names.push_back(command.about.name);
  }
  const auto chosen = [&]() -> const Command* {
    const auto found =
        std::ranges::find_if(commands, [&](const Command& c) { return app.got_subcommand(c.about.name); });
    return found == commands.end() ? nullptr : &*found;
  };

  std::reverse(arguments.begin(), arguments.end());
  try {
    app.parse(arguments);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return nullptr;
  } catch (const CLI::ParseError& error) {
    throw UsageError(explain(error, app, chosen(), names));
  }
  return chosen();
}

}  // namespace ferrule::cli
