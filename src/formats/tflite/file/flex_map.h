#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ferrule/custom_op.h"
#include "formats/flat_table.h"

namespace ferrule::tflite {

/// The options of a custom operator: a FlexBuffers map of numbers, lists of numbers and strings. A getter fails if the
/// key is missing and there is no default.
class FlexMap {
 public:
  /// Verifies the bytes. No bytes give an empty map.
  explicit FlexMap(Bytes bytes);

  /// A flag reads as 0 or 1.
  int64_t integer(const std::string& key, std::optional<int64_t> absent = {}) const;
  double real(const std::string& key, std::optional<double> absent = {}) const;
  std::vector<int64_t> integers(const std::string& key) const;
  std::string string(const std::string& key, std::optional<std::string> absent = {}) const;
  Attributes entries() && { return std::move(entries_); }

 private:
  /// None if the key is missing, or is a string's.
  std::optional<std::vector<double>> numbers(const std::string& key) const;

  Attributes entries_;
};

}  // namespace ferrule::tflite
