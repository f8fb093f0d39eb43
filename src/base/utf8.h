#pragma once

#include <string>
#include <string_view>

namespace ferrule {

/// The code point that starts at `position`, which moves past it. Fails if the text is not UTF-8 there.
char32_t next_code_point(std::string_view text, size_t& position);
size_t count_code_points(std::string_view text);
/// Letter by letter, so that the German sharp s stays one letter.
std::string with_case(std::string_view text, bool upper);

}  // namespace ferrule
