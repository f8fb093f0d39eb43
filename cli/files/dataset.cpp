#include "files/dataset.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <span>

#include "files/files.h"
#include "files/strays.h"
#include "files/text.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

namespace fs = std::filesystem;

struct Entry {
  std::string path;
  std::string label;
};

std::vector<Entry> folder_entries(const std::string& folder) {
  std::vector<Entry> entries;
  for (const std::string& path : data_files_under(folder)) {
    const fs::path within = fs::path(path).lexically_relative(folder);
    if (within.has_parent_path()) entries.push_back({path, within.begin()->string()});
  }
  if (entries.empty()) fail("{} has no examples: it needs a folder of files for each class", folder);
  return entries;
}

constexpr std::string_view kSeparators = " \t,;";

std::string bare(std::string_view field) { return std::string(trimmed(field, " \t,;\"")); }

/// A path and a class may both hold separators, and come in either order. So the line is cut where one part names a
/// file, or else at the last separator.
std::optional<Entry> parse_entry(const std::string& line, const fs::path& folder) {
  std::optional<Entry> entry;
  for (size_t gap = 0; (gap = line.find_first_of(kSeparators, gap + 1)) != std::string::npos;) {
    const std::string first = bare(line.substr(0, gap));
    const std::string second = bare(line.substr(gap));
    entry = {(folder / first).string(), second};
    std::error_code missing;
    if (fs::is_regular_file(entry->path, missing)) break;
    if (fs::is_regular_file(folder / second, missing)) return Entry{(folder / second).string(), first};
  }
  return entry;
}

using Fields = std::vector<std::string>;

/// A separator between quotes, or a comma before a space as in "tench, Tinca tinca", belongs to its field.
Fields fields_of(std::string_view line, char separator, bool is_padded) {
  Fields fields(1);
  bool is_quoted = false;
  for (size_t k = 0; k < line.size(); ++k) {
    if (line[k] == '"') is_quoted = !is_quoted;
    if (line[k] == separator && !is_quoted &&
        (is_padded || separator == '\t' || !line.substr(k + 1).starts_with(' '))) {
      fields.emplace_back();
    } else {
      fields.back() += line[k];
    }
  }
  std::ranges::transform(fields, fields.begin(), bare);
  return fields;
}

/// The heading says which column has the classes. With none, that must be the only one besides the paths.
size_t class_column(const std::vector<Fields>& rows, size_t paths, bool has_heading, const std::string& list) {
  constexpr std::string_view kNames[] = {"class", "label", "category", "target", "class_id", "class_name", "y"};
  for (const std::string_view name : kNames) {
    const auto is_named = [&](const std::string& field) {
      return std::ranges::equal(field, name, {}, [](unsigned char c) { return std::tolower(c); });
    };
    const auto column = std::ranges::find_if(rows[0], is_named);
    if (has_heading && column != rows[0].end() && column != rows[0].begin() + static_cast<ptrdiff_t>(paths))
      return column - rows[0].begin();
  }
  // A column that is empty or that numbers the rows is only the mark of a spreadsheet or of pandas.
  std::vector<size_t> candidates;
  const auto data = std::span(rows).subspan(has_heading ? 1 : 0);
  for (size_t column = 0; column < rows[0].size(); ++column) {
    const auto is_empty = [&](const Fields& row) { return column >= row.size() || row[column].empty(); };
    const auto is_its_number = [&](const Fields& row) { return row[0] == std::to_string(&row - data.data()); };
    if (column != paths && !std::ranges::all_of(data, is_empty) &&
        (column > 0 || !std::ranges::all_of(data, is_its_number))) {
      candidates.push_back(column);
    }
  }
  if (candidates.size() != 1)
    fail("{} has {} columns, so it needs a heading in which one is named 'class' or 'label'", list, rows[0].size());
  return candidates[0];
}

/// For a list of three columns or more; empty for any other.
std::vector<Entry> table_entries(const std::vector<std::string>& lines, const std::string& list) {
  const fs::path folder = fs::path(list).parent_path();
  const auto names_a_file = [&](const std::string& field) {
    std::error_code missing;
    return fs::is_regular_file(folder / field, missing);
  };
  for (const char separator : {'\t', ';', ','}) {
    std::vector<Fields> rows;
    bool is_padded = false;
    for (const std::string& line : lines) {
      if (bare(line).empty() || line.starts_with('#')) continue;
      // Only a heading can show that this list has a space after each separator.
      if (rows.empty()) {
        is_padded = fields_of(line, separator, false).size() == 1 &&
                    std::ranges::none_of(fields_of(line, separator, true), names_a_file);
      }
      rows.push_back(fields_of(line, separator, is_padded));
    }
    const auto sample =
        std::ranges::find_if(rows, [&](const Fields& row) { return std::ranges::any_of(row, names_a_file); });
    if (sample == rows.end() || rows[0].size() < 3) continue;
    const size_t paths = std::ranges::find_if(*sample, names_a_file) - sample->begin();
    const bool has_heading =
        paths < rows[0].size() && sample != rows.begin() && rows[0][paths].find_first_of("./") == std::string::npos;
    const size_t classes = class_column(rows, paths, has_heading, list);
    std::vector<Entry> entries;
    for (const Fields& row : std::span(rows).subspan(has_heading ? 1 : 0)) {
      if (row.size() <= std::max(paths, classes) || row[classes].empty())
        fail("{}: the row '{}' lacks a path or a class", list, comma_separated(row));
      entries.push_back({(folder / row[paths]).string(), row[classes]});
    }
    return entries;
  }
  return {};
}

std::vector<Entry> list_entries(const std::string& list) {
  const std::vector<std::string> lines = read_lines(list);
  std::vector<Entry> entries = table_entries(lines, list);
  if (!entries.empty()) return entries;
  size_t number = 0;
  for (const std::string_view whole : lines) {
    ++number;
    const std::string line = bare(whole);
    if (line.empty() || line.starts_with('#')) continue;
    const std::optional<Entry> entry = parse_entry(line, fs::path(list).parent_path());
    if (!entry) fail("{}:{}: expected a path and a class, not '{}'", list, number, line);
    const bool is_heading = entries.empty() && line.find_first_of("./") == std::string::npos && !exists(entry->path);
    if (!is_heading) entries.push_back(*entry);
  }
  if (entries.empty()) fail("{} has no examples", list);
  return entries;
}

bool comes_before(const std::string& a, const std::string& b) {
  const auto digits = [](const std::string& name) {
    return name.find_first_not_of("0123456789") == std::string::npos ? name.size() : std::string::npos;
  };
  return digits(a) != digits(b) ? digits(a) < digits(b) : a < b;
}

}  // namespace

Dataset read_dataset(const std::string& path) {
  const std::vector<Entry> entries = fs::is_directory(path) ? folder_entries(path) : list_entries(path);
  std::map<std::string, size_t, decltype(&comes_before)> indices(comes_before);
  for (const Entry& entry : entries) indices.emplace(entry.label, 0);

  Dataset dataset;
  for (auto& [name, index] : indices) {
    index = dataset.classes.size();
    dataset.classes.push_back(name);
  }
  for (const Entry& entry : entries) dataset.examples.push_back({entry.path, indices[entry.label]});
  return dataset;
}

}  // namespace ferrule::cli
