#include "files/dataset.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "files/files.h"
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

std::vector<Entry> list_entries(const std::string& list) {
  std::vector<Entry> entries;
  const std::string text = read_file(list);
  for (size_t start = 0, end = 0, number = 1; start < text.size(); start = end + 1, ++number) {
    end = std::min(text.find('\n', start), text.size());
    const std::string line = text.substr(start, end - start);
    const size_t gap = line.find_last_of(" \t,");
    if (gap == std::string::npos) fail("{}:{}: expected a path and a class", list, number);
    entries.push_back({fs::path(list).parent_path() / line.substr(0, gap), line.substr(gap + 1)});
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
