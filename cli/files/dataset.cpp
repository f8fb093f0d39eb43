#include "files/dataset.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>

#include "files/files.h"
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
  for (const std::string& path : files_under(folder)) {
    const fs::path within = fs::path(path).lexically_relative(folder);
    if (within.has_parent_path()) entries.push_back({path, *within.begin()});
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
    entry = {folder / first, second};
    std::error_code missing;
    if (fs::is_regular_file(entry->path, missing)) break;
    if (fs::is_regular_file(folder / second, missing)) return Entry{folder / second, first};
  }
  return entry;
}

std::vector<Entry> list_entries(const std::string& list) {
  std::vector<Entry> entries;
  size_t number = 0;
  for (const std::string_view whole : read_lines(list)) {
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
