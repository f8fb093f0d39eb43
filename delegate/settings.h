#pragma once

#include <string>
#include <string_view>

#include "ferrule/model.h"

namespace ferrule::delegate {

enum class Severity : uint8_t { Trace, Debug, Info, Warning, Error, Fatal };

/// The delegate's options, which have the keys of Arm NN's.
struct Settings {
  /// What the `cpu` back end lacks, LiteRT's own kernels do faster than `reference`.
  LoadOptions load{.backends = {"cpu"}};
  Severity severity = Severity::Warning;
  bool allows_fallback = true;

  /// Writes a line to standard error, if it is severe enough.
  void log(Severity level, std::string_view message) const;
};

/// Throws on a key or a value that is unknown.
Settings parse_settings(std::span<const char* const> keys, std::span<const char* const> values);

}  // namespace ferrule::delegate
