#include "files/labels.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "files/text.h"
#include "terminal/describe.h"
#include "terminal/json.h"

namespace ferrule::cli {
namespace {

using Lines = std::vector<std::string>;

constexpr size_t kMostClasses = 1 << 20;

/// Without the quotes that a spreadsheet or a Python list puts round it.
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

/// A label may be a pair of a code and a name, as in Keras' list for ImageNet.
std::string json_label(const Json& label) {
  const Json& name = label.is_array() && !label.empty() ? label.back() : label;
  if (name.is_structured()) fail("a label must be a string, not an {}", name.type_name());
  return name.is_string() ? name.get<std::string>() : name.is_null() ? "" : name.dump();
}

/// A list, or a map from numbers to names or the other way. Either may be a member of a model's configuration.
Lines json_labels(const Json& whole) {
  const Json* json = &whole;
  for (const char* key : {"names", "classes", "labels", "id2label"}) {
    if (whole.contains(key) && whole[key].is_structured()) json = &whole[key];
  }
  Lines labels;
  for (const auto& item : json->items()) {
    const std::string& key = item.key();
    size_t index = 0;
    const bool is_numbered =
        !key.empty() && std::from_chars(key.data(), key.data() + key.size(), index).ptr == key.data() + key.size();
    // Names may be numbers too, as those of digits are, so the value's type decides.
    const bool is_inverse = json->is_object() && item.value().is_number_unsigned();
    if (!is_numbered && !is_inverse) fail("'{}' is not the number of a class, and nor is its value", key);
    if (is_inverse) index = item.value().get<size_t>();
    if (index >= kMostClasses) fail("there cannot be a class {}", index);
    labels.resize(std::max(labels.size(), index + 1));
    labels[index] = is_inverse ? key : json_label(item.value());
  }
  return labels;
}

/// Python writes a dict as `{0: 'cat'}`, and Ultralytics keeps that in a model's metadata. This gives its JSON.
std::string python_as_json(std::string_view text) {
  std::string json;
  for (size_t at = 0; at < text.size(); ++at) {
    if (const char quote = text[at]; quote == '\'' || quote == '"') {
      std::string label;
      while (++at < text.size() && text[at] != quote)
        label += text[text[at] == '\\' && at + 1 < text.size() ? ++at : at];
      json += text_of(label);
    } else if (const size_t end = text.find_first_not_of("0123456789", at);
               end > at && end < text.size() && text[end] == ':') {
      json += text_of(text.substr(at, end - at));
      at = end - 1;
    } else {
      json += text[at];
    }
  }
  return json;
}

/// None if the lines are not meant as JSON.
std::optional<Lines> as_json_labels(const Lines& lines) {
  std::string text;
  for (const std::string& line : lines) text += line;
  // Several lines such as `[PAD]` are plain labels.
  const bool is_list = text.starts_with('[') && text.find_first_of("\"'") == text.find_first_not_of("[ ");
  if (!is_list && !text.starts_with('{')) return std::nullopt;
  const auto is_shallow = [](int depth, Json::parse_event_t /*event*/, const Json& /*value*/) { return depth < 16; };
  Json json = Json::parse(text, is_shallow, false);
  if (json.is_discarded()) json = Json::parse(python_as_json(text), is_shallow, false);
  if (json.is_discarded()) fail("it starts as JSON does, but is not valid JSON");
  return json_labels(json);
}

Lines text_labels(Lines labels) {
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

}  // namespace

Lines decode_labels(std::string_view bytes) {
  Lines labels = decode_lines(bytes);
  if (!labels.empty()) {
    std::optional<Lines> from_json = as_json_labels(labels);
    labels = from_json ? *std::move(from_json) : text_labels(std::move(labels));
  }
  if (labels.empty()) fail("it has no labels");
  return labels;
}

}  // namespace ferrule::cli
