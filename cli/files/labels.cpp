#include "files/labels.h"

#include <sstream>

#include "files/files.h"
#include "terminal/describe.h"

namespace ferrule::cli {

std::vector<std::string> read_labels(const std::string& path) {
  std::vector<std::string> labels;
  std::istringstream lines(read_file(path));
  for (std::string line; std::getline(lines, line);)
    labels.push_back(line.substr(0, line.find_last_not_of(" \t\r") + 1));
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  if (labels.empty()) fail("{} has no labels", path);
  return labels;
}

}  // namespace ferrule::cli
