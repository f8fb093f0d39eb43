#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ferrule/error.h"

namespace ferrule::cli {

/// A command line that makes no sense, whatever the files hold.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// An option or a positional argument.
struct Flag {
  /// Such as "-o,--output-dir". A name with no dash is positional.
  std::string names;
  /// What the help calls the value. Empty for a switch, which takes none.
  std::string value;
  std::string help;
  /// Called for each occurrence, in the order of the command line. It throws UsageError on a bad value.
  std::function<void(const std::string&)> take;
  bool required = false;
  /// For a positional argument: whether it takes all the remaining ones.
  bool many = false;
};

/// A command's flags, each bound to where its value goes. A later value replaces an earlier one, or extends a list.
class Flags {
 public:
  Flag& add(Flag flag) { return all_.emplace_back(std::move(flag)); }
  Flag& toggle(std::string names, bool& target, std::string help);
  Flag& text(std::string names, std::string value, std::string& target, std::string help);
  /// `Number` is int, size_t, float or double.
  template <class Number>
  Flag& number(std::string names, Number& target, double least, double most, std::string help);
  /// Of items between commas. The first use replaces the target's default. `Item` is std::string or float.
  template <class Item>
  Flag& list(std::string names, std::vector<Item>& target, std::string help);

  std::span<const Flag> all() const { return all_; }

 private:
  std::vector<Flag> all_;
};

struct About {
  std::string name;
  std::string summary;
  /// Whole command lines, which end the help.
  std::vector<std::string> examples;
};

struct Command {
  /// `declare` binds flags to the members of an `Options`, which `act` gets once the command line has filled them.
  template <class Options>
  Command(About description, void (*declare)(Flags&, Options&), void (*act)(const Options&))
      : about(std::move(description)) {
    const auto options = std::make_shared<Options>();
    declare(flags, *options);
    execute = [options, act] { act(*options); };
  }

  About about;
  Flags flags;
  std::function<void()> execute;
};

/// The command that the arguments name, with its flags taken. Null if they asked only for the help or the version.
const Command* parse(std::span<const Command> commands, std::vector<std::string> arguments);

}  // namespace ferrule::cli
