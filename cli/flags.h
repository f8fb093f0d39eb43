#pragma once

#include <CLI/CLI.hpp>

#include "ferrule/error.h"

// What the commands share in their use of CLI11.
namespace ferrule::cli {

/// A command line that makes no sense, whatever the files hold.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// Unlike CLI::Range, it refuses NaN, and keeps out of the help.
CLI::Validator between(double least, double most);

/// A list is items between commas, in one argument. The option may repeat.
inline CLI::Option* as_list(CLI::Option* option) {
  return option->type_name("LIST")->delimiter(',')->allow_extra_args(false)->take_all();
}

/// For an option that acts at each occurrence, in the order of the command line. `take` may throw UsageError.
CLI::Option* add_action(CLI::App& command, const std::string& names, const std::string& value, const std::string& help,
                        const std::function<void(const std::string&)>& take);

/// The examples are whole command lines, which end the help.
CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& summary,
                      const std::vector<std::string>& examples);

/// Has `declare` bind a command's flags to the members of an `Options`, which `act` gets once they are filled.
template <class Options>
void define(CLI::App& command, void (*declare)(CLI::App&, Options&), void (*act)(const Options&)) {
  const auto options = std::make_shared<Options>();
  declare(command, *options);
  command.callback([options, act] { act(*options); });
}

/// Says what is wrong with the command line, and what may be meant.
std::string explain(const CLI::ParseError& error, const CLI::App& app);

}  // namespace ferrule::cli
