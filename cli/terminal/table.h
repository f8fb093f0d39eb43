#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ferrule::cli {

using Row = std::vector<std::string>;

/// Prints a blank line and then the rows, of which the first is the heading. The first `numbers` columns are aligned
/// right.
void print_table(const std::vector<Row>& rows, size_t numbers);
/// Prints a line of a list of named values.
void print_field(std::string_view name, std::string_view value);

/// Such as "1.5 MiB".
std::string describe_bytes(size_t bytes);

}  // namespace ferrule::cli
