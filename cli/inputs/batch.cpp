#include "inputs/batch.h"

#include <algorithm>
#include <filesystem>

#include "base/system/console.h"
#include "files/files.h"
#include "files/strays.h"
#include "terminal/describe.h"
#include "terminal/style.h"

namespace ferrule::cli {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<std::string>;

bool is_folder(const std::string& path) {
  std::error_code missing;
  return fs::is_directory(path, missing);
}

bool is_pattern(const std::string& value) { return value.find_first_of("*?[") != std::string::npos && !exists(value); }

void add_files(Paths& files, const std::string& value) {
  const size_t before = files.size();
  for (const std::string& path : is_pattern(value) ? paths_matching(value) : Paths{value}) {
    std::ranges::copy(is_folder(path) ? data_files_under(path) : Paths{path}, std::back_inserter(files));
  }
  if (files.size() > before) return;
  if (is_folder(value)) fail("the folder {} has no files", value);
  fail("no file matches {}", value);
}

/// Each file's path below the deepest folder that holds them all. None leads upwards, and only equal files share one.
Paths names_of(const Paths& files) {
  const auto whole = [](const std::string& file) { return fs::absolute(file).lexically_normal(); };
  fs::path root = whole(files.front()).parent_path();
  for (const std::string& file : files) {
    while (*whole(file).lexically_relative(root).begin() == "..") root = root.parent_path();
  }
  Paths names;
  for (const std::string& file : files) names.push_back(whole(file).lexically_relative(root).generic_string());
  return names;
}

}  // namespace

std::vector<BatchItem> expand_batch(const PerPort& values, const std::vector<std::string>& more) {
  if (values.empty() && !more.empty()) fail("the model has no inputs");
  const auto vacant = std::ranges::find(values, std::optional<std::string>());
  const size_t taker = vacant == values.end() ? values.size() - 1 : vacant - values.begin();

  std::vector<BatchItem> items;
  for (size_t k = 0; k < values.size(); ++k) {
    const bool takes_more = k == taker && !more.empty();
    if (!takes_more && !(values[k] && (is_folder(*values[k]) || is_pattern(*values[k])))) continue;
    Paths files;
    if (values[k]) add_files(files, *values[k]);
    for (const std::string& value : takes_more ? more : Paths()) add_files(files, value);

    if (items.empty()) {
      const Paths names = names_of(files);
      for (size_t i = 0; i < files.size(); ++i) items.push_back({values, files[i], names[i]});
    }
    if (files.size() != items.size()) fail("one input has {} files and another has {}", items.size(), files.size());
    for (size_t i = 0; i < files.size(); ++i) items[i].values[k] = files[i];
    // Now, since the results of one file could land on another that has yet to be read.
    std::ranges::for_each(files, protect_input);
  }
  return items;
}

std::optional<std::string> Batch::attempt(const std::string& file, const std::function<void()>& work) {
  std::optional<std::string> failure;
  try {
    work();
  } catch (const Error& error) {
    failure = error.what();
  } catch (const std::bad_alloc&) {
    failure = "out of memory";
  }
  if (failure) {
    ++failures_;
    progress.hide();
    print_error(failure->find(file) == std::string::npos ? file + ": " + *failure : *failure);
  }
  progress.advance();
  return failure;
}

void Batch::finish() {
  progress.hide();
  if (failures_ > 0) fail("{} of {} files failed", failures_, count_);
}

}  // namespace ferrule::cli
