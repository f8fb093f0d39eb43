#include "files/labels.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "files/text.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

using Lines = std::vector<std::string>;

/// Without the quotes that a spreadsheet or a JSON list puts round it.
std::string unquoted(std::string_view label) {
  label = trimmed(label);
  const bool is_quoted = label.size() >= 2 && (label[0] == '"' || label[0] == '\'') && label.back() == label[0];
  return std::string(is_quoted ? label.substr(1, label.size() - 2) : label);
}

/// Labels may hold commas, so those separate only if there is one line, and it has no other separator.
Lines split_one_line(std::string_view line) {
  if (line.starts_with('[') && line.ends_with(']')) line = line.substr(1, line.size() - 2);
  const size_t other = line.find_first_of("\t;|");
  const char separator = other == std::string_view::npos ? ',' : line[other];
  Lines labels(1);
  bool is_quoted = false;
  for (const char letter : line) {
    if (letter == '"') is_quoted = !is_quoted;
    if (letter == separator && !is_quoted) {
      labels.emplace_back();
    } else {
      labels.back() += letter;
    }
  }
  if (labels.back().empty()) labels.pop_back();
  return labels;
}

/// If the lines are such as `0 person`, `1: bicycle` and `"2.0","car"`, with rising numbers that may have gaps.
std::optional<Lines> by_number(const Lines& lines) {
  constexpr size_t kMostClasses = 1 << 20;
  constexpr std::string_view kAfterNumber = " \t:,;";
  Lines labels;
  for (std::string_view line : lines) {
    if (trimmed(line, kAfterNumber).empty()) continue;
    const bool is_quoted = line.starts_with('"');
    if (is_quoted) line.remove_prefix(1);
    size_t number = 0;
    const auto [end, error] = std::from_chars(line.data(), line.data() + line.size(), number);
    std::string_view rest = line.substr(end - line.data());
    if (rest.starts_with(".0")) rest.remove_prefix(2);
    if (is_quoted && !rest.starts_with('"')) return std::nullopt;
    if (is_quoted) rest.remove_prefix(1);
    const bool is_in_order = labels.empty() ? number == 0 : number >= labels.size() && number < kMostClasses;
    if (error != std::errc{} || !is_in_order || rest.find_first_of(kAfterNumber) != 0) return std::nullopt;
    labels.resize(number);
    labels.emplace_back(trimmed(rest, kAfterNumber));
  }
  return labels;
}

bool is_double_spaced(const Lines& lines) {
  for (size_t k = 1; k < lines.size(); k += 2) {
    if (!lines[k].empty()) return false;
  }
  return lines.size() > 3;
}

}  // namespace

Lines read_labels(const std::string& path) {
  Lines labels = read_lines(path);
  if (labels.empty()) fail("{} has no labels", path);
  const bool has_one_line = std::ranges::count(labels, "") + 1 == std::ssize(labels);
  if (Lines parts = split_one_line(labels.back()); has_one_line && parts.size() > 1) labels = std::move(parts);
  if (std::optional<Lines> numbered = by_number(labels)) {
    labels = *std::move(numbered);
  } else if (is_double_spaced(labels)) {
    std::erase(labels, "");
  }
  for (std::string& label : labels) label = unquoted(label);
  return labels;
}

}  // namespace ferrule::cli
