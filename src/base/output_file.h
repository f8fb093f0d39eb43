#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

// The command and the opencl plug-in write their files with this too, so it includes no other private header.
namespace ferrule {

/// The worst that a file must come through whole. A power cut costs a wait for the disk.
enum class Survives : uint8_t { Kill, PowerCut };

/// The file appears whole or not at all, and one that it replaces stays whole until then. A link is followed, and a
/// pipe or a device is simply written to. Throws an Error that names the file and says why.
void write_atomically(const std::string& path, std::initializer_list<std::string_view> parts, Survives survives);

/// Whether both paths lead to one file that exists.
bool is_same_file(const std::string& a, const std::string& b);

}  // namespace ferrule
