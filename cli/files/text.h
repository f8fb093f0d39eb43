#pragma once

#include <bit>
#include <string>
#include <string_view>
#include <vector>

namespace ferrule::cli {

/// Whether the bytes could be text: UTF-8, or UTF-16 with a byte-order mark.
bool is_text(std::string_view bytes);
/// To and from UTF-8, which both fail if the text is not valid. The second is in this machine's byte order.
std::string from_utf32(std::string_view bytes, std::endian order);
std::string to_utf32(std::string_view text);
/// In UTF-8, without a byte-order mark or the white space around each line. A line may end in LF, CRLF or CR.
std::vector<std::string> decode_lines(std::string_view bytes);
std::vector<std::string> read_lines(const std::string& path);

/// Without any of `letters` at either end.
std::string_view trimmed(std::string_view text, std::string_view letters = " \t");
/// The runs of letters between any of the separators, none of them empty.
std::vector<std::string_view> tokens_of(std::string_view text, std::string_view separators);

}  // namespace ferrule::cli
