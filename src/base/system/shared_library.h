#pragma once

#include <string>
#include <vector>

namespace ferrule {

/// A library that stays loaded as long as the process runs.
class SharedLibrary {
 public:
  /// Throws an Error with the system's reason. A bare name is looked for where the system keeps libraries.
  explicit SharedLibrary(const std::string& path);
  /// The program, with the libraries that it was started with.
  SharedLibrary();
  /// Null if there is no such function.
  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

 private:
  void* address_of(const char* name) const;

  void* handle_;
};

/// Of a plug-in's file, such as ".so".
extern const char* const kLibrarySuffix;
/// Between the folders in an environment variable.
extern const char kFolderSeparator;
/// Where the system's OpenCL library may be, in the order to try.
std::vector<std::string> opencl_libraries();

/// The program or library that ferrule's own code lies in; empty if the system does not tell.
std::string own_binary();
/// Of the entries in a folder where libraries may lie; none if it cannot be read.
std::vector<std::string> names_in_folder(const std::string& folder);
/// An environment variable that says where to find code. Empty if it is not set, or if the process is privileged.
std::string trusted_variable(const char* name);

}  // namespace ferrule
