#pragma once

#include <initializer_list>
#include <istream>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace ferrule::cli {

bool exists(const std::string& path);
/// Makes it an error for this process to write over the file, under any of its names.
void protect_input(const std::string& path);
void require_not_an_input(const std::string& path);
/// In lower case, with its dot.
std::string extension_of(const std::string& path);

// These protect the file too.

/// A stream that can seek. A pipe cannot, so it is read whole.
std::unique_ptr<std::istream> open_file(const std::string& path);
/// Where the system has this path, it shows whether standard input is a file, which must not be written over.
inline constexpr const char* kStandardInput = "/dev/stdin";
std::unique_ptr<std::istream> open_standard_input();
/// Up to `count` bytes from the start of the stream, which is left there.
std::string head_of(std::istream& file, size_t count);
std::string read_file(const std::string& path);

/// Makes the folder that a file is to lie in, if there is none.
void make_folder_for(const std::string& path);
/// The file appears whole or not at all, in a folder that is made if need be.
void write_file(const std::string& path, std::initializer_list<std::string_view> parts);

/// The paths of the files in a folder and in those below it, sorted. Hidden ones are left out.
std::vector<std::string> files_under(const std::string& folder);

}  // namespace ferrule::cli
