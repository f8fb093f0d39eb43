#pragma once

#include <string>
#include <vector>

namespace ferrule::cli {

struct Example {
  std::string path;
  /// An index into Dataset::classes.
  size_t label;
};

struct Dataset {
  /// Each name once. Sorted, with numbers in their own order and before the rest.
  std::vector<std::string> classes;
  std::vector<Example> examples;
};

/// Reads a folder that has a folder of files for each class, or a text file with a path and a class on each line.
Dataset read_dataset(const std::string& path);

}  // namespace ferrule::cli
