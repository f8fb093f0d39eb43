#pragma once

#include <string>
#include <vector>

namespace ferrule::cli {

/// The files under a folder of data, sorted. It reports and leaves out strays, such as `Thumbs.db`, or a README among
/// photos. A file that is named as an input stays, even if it is damaged.
std::vector<std::string> data_files_under(const std::string& folder);

}  // namespace ferrule::cli
