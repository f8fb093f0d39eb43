#pragma once

#include <string>
#include <string_view>

namespace ferrule {

/// The file appears whole or not at all, even if the power fails. Throws an Error that names it and says why.
void write_atomically(const std::string& path, std::string_view bytes);

/// Whether both paths lead to one file that exists.
bool is_same_file(const std::string& a, const std::string& b);

}  // namespace ferrule
