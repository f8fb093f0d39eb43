#pragma once

#include <functional>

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
    define(name + "_PARAMETERS(restrict)", parameters.declarations).define(name + "_ARGUMENTS", parameters.names);
    return take(parameters);
  }

  /// For OUTPUT.
  Launch& output(const Epilogue& epilogue, const Frame& frame, Reading results = Reading::Real) {
    Parameters parameters;
    program.preamble += declare_epilogue(epilogue, frame, results, parameters);
    for (const Epilogue::Operand& write : epilogue.writes) written.push_back(write.place);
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

  /// For GROUP_ATTRIBUTES, if the kernel is written for one size of group.
  Launch& in_groups_of(int64_t x, int64_t y, int64_t z, std::string_view more_attributes = {}) {
    group = {static_cast<size_t>(x), static_cast<size_t>(y), static_cast<size_t>(z)};
    return define("GROUP_ATTRIBUTES",
                  text("__attribute__((reqd_work_group_size(", x, ", ", y, ", ", z, ")", more_attributes, "))"));
  }

  ProgramText program;
  std::vector<Argument> arguments;
  /// The work-items that are needed. A grid is rounded up to whole groups, so every kernel checks its bounds.
  Grid items{1, 1, 1};
  /// For a kernel whose work-items share results: how many a group should have along dimensions 0 and 2.
  size_t team = 1;
  size_t shares = 1;
  std::optional<Grid> group;
  std::vector<Place> written;
  /// Two blocks. The launch copies the one to the other, and so is left out of a run in which they are one buffer.
  std::optional<std::array<size_t, 2>> needless_if_same;

  /// Tells this launch from other ways to do the same work.
  std::string way;
  /// If set, it gives all the ways, on the same blocks. The first is the plainest, by which tuning checks the rest.
  std::function<std::vector<Launch>()> ways;
  /// How far the ways' real results may differ, as a share of the largest.
  double tolerance = 1e-4;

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
