#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace ferrule::cli {

bool exists(const std::string& path);
/// Makes it an error for this process to write over the file, under any of its names.
void protect_input(const std::string& path);
void require_not_an_input(const std::string& path);
/// Protects the file too.
std::string read_file(const std::string& path);
/// The file appears whole or not at all, in a folder that is made if need be.
void write_file(const std::string& path, std::initializer_list<std::string_view> parts);

/// The paths of the files in a folder and in those below it, sorted. Hidden ones are left out.
std::vector<std::string> files_under(const std::string& folder);
/// As a shell expands `*`, `?` and `[...]`; sorted.
std::vector<std::string> paths_matching(const std::string& pattern);

}  // namespace ferrule::cli
