#pragma once

#include <cstdio>
#include <string>
#include <vector>

// What only the command needs of the system.
namespace ferrule {

/// Call first. Standard input then gives its bytes as they are, a terminal takes UTF-8 and colours, and a limit on the
/// size of files gives an error, as a full disk does.
void prepare_console();

bool is_console(std::FILE* stream);
/// Of the terminal that shows standard error; 0 if that is not known.
size_t console_columns();

/// Sorted. The pattern is a shell's, with * and ?, and but for Windows with [...] too.
std::vector<std::string> paths_matching(const std::string& pattern);

}  // namespace ferrule
