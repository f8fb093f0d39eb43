#pragma once

#include "device/programs.h"
#include "source/epilogue.h"

namespace ferrule::opencl {

/// One call of a kernel. Its arguments are added in the order of the kernel's parameters.
struct Launch {
  explicit Launch(std::string file) : program{std::move(file)} {}

  Launch& define(std::string_view macro, const auto& value) {
    program.preamble += text("#define ", macro, " ", value, "\n");
    return *this;
  }

  /// For INPUT(name).
  Launch& input(const std::string& name, const Place& place, const Frame& frame, Reading reading = Reading::Real) {
    Parameters parameters;
    program.preamble += declare_input(name, frame.apply(place), frame.split, reading, parameters);
    define(name + "_PARAMETERS", parameters.declarations);
    return take(parameters);
  }

  /// For OUTPUT.
  Launch& output(const Epilogue& epilogue, const Frame& frame, Reading results = Reading::Real) {
    Parameters parameters;
    program.preamble += declare_epilogue(epilogue, frame, results, parameters);
    return take(parameters);
  }

  /// For the parameters that the kernel spells out. Any integer becomes an `int`.
  template <class... Values>
  Launch& with(const Values&... values) {
    (arguments.push_back(argument(values)), ...);
    return *this;
  }

  Launch& over(int64_t x, int64_t y = 1) {
    items = {static_cast<size_t>(narrow(x)), static_cast<size_t>(narrow(y)), 1};
    return *this;
  }

  ProgramText program;
  std::vector<Argument> arguments;
  /// The work-items that are needed. A grid is rounded up to whole groups, so every kernel checks its bounds.
  Grid items{1, 1, 1};
  /// For a kernel whose work-items share results: how many a group should have along dimensions 0 and 2.
  size_t team = 1;
  size_t shares = 1;
  /// For a profile.
  backend::Step step;

 private:
  template <class T>
  static Argument argument(const T& value) {
    if constexpr (std::is_integral_v<T>) {
      return narrow(value);
    } else {
      return value;
    }
  }

  Launch& take(const Parameters& parameters) {
    arguments.insert(arguments.end(), parameters.arguments.begin(), parameters.arguments.end());
    return *this;
  }
};

}  // namespace ferrule::opencl
