#pragma once

#include <cstdio>
#include <string>
#include <string_view>

namespace ferrule::cli {

/// The values are the terminal's codes.
enum class Style { Bold = 1, Red = 31, Green = 32 };

/// Whether the stream is a terminal that understands escape sequences.
bool is_terminal(std::FILE* stream);
/// The text alone, unless `stream` is a terminal and NO_COLOR is not set.
std::string styled(std::string_view text, Style style, std::FILE* stream = stdout);

/// On standard error, after whatever standard output holds.
void print_error(std::string_view message);
/// The same for something that is no failure.
void print_note(std::string_view message);

}  // namespace ferrule::cli
