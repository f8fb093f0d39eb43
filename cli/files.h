#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace ferrule::cli {

std::string read_file(const std::string& path);
/// The file appears whole or not at all.
void write_file(const std::string& path, std::initializer_list<std::string_view> parts);

}  // namespace ferrule::cli
