#include "flags.h"

#include "terminal/describe.h"
#include "terminal/suggest.h"

namespace ferrule::cli {

CLI::Validator between(double least, double most) {
  return {[=](const std::string& text) {
            double number = 0;
            if (!CLI::detail::lexical_cast(text, number)) return fmt::format("expected a number, not '{}'", text);
            return number >= least && number <= most ? "" : fmt::format("{} is not from {} to {}", text, least, most);
          },
          ""};
}

CLI::Option* add_action(CLI::App& command, const std::string& names, const std::string& value, const std::string& help,
                        const std::function<void(const std::string&)>& take) {
  const auto take_or_explain = [take, name = names.substr(names.rfind(',') + 1)](const std::string& given) {
    try {
      take(given);
    } catch (const UsageError& error) {
      throw UsageError(name + ": " + error.what());
    }
  };
  CLI::Option* option = value.empty() ? command.add_flag_callback(
                                            names, [=] { take_or_explain(""); }, help)
                                      : command.add_option_function<std::string>(names, take_or_explain, help);
  return option->type_name(value)->trigger_on_parse();
}

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& summary,
                      const std::vector<std::string>& examples) {
  std::string footer = "Examples:";
  for (const std::string& example : examples) footer += "\n  " + example;
  return *app.add_subcommand(name, summary)->footer(footer);
}

std::string explain(const CLI::ParseError& error, const CLI::App& app) {
  const std::vector<std::string> left = app.remaining(true);
  std::vector<std::string> names;
  if (app.get_subcommands().empty()) {
    for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
    const std::string list = "he commands are " + comma_separated(names) + ".";
    if (left.empty()) return "give a command. T" + list;
    const std::string hint = did_you_mean(left[0], names);
    return "there is no command '" + left[0] + "'" + (hint.empty() ? ". T" + list : hint);
  }
  const CLI::App& command = *app.get_subcommands().front();
  const std::string help = "\n`ferrule " + command.get_name() + " --help` has the options and examples.";
  if (left.empty()) return error.what() + help;
  if (!left[0].starts_with('-')) return "'" + left[0] + "' is one argument too many" + help;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  const std::string option = left[0].substr(0, left[0].find('='));
  return command.get_name() + " has no option '" + option + "'" + did_you_mean(option, names) + help;
}

}  // namespace ferrule::cli
