#include "backends/plugins/registry.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>
#include <sstream>

#include "backends/cpu/description.h"
#include "base/fail.h"
#include "base/isa.h"
#include "base/locks.h"
#include "base/made_once.h"
#include "base/system/paths.h"
#include "base/system/processors.h"
#include "base/system/shared_library.h"
#include "build_options.h"

namespace ferrule {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFilePrefix = "ferrule-";

struct OpenContext {
  const backend::Backend* backend;
  std::map<std::string, std::string> settings;
  const Allocator* allocator;
  const void* queue;
  Precision precision;

  bool operator==(const OpenContext&) const = default;
};

struct Registry {
  /// Held while a back end opens, so that models which load at once share one context.
  TurnMutex opening;
  /// A TableLock guards these two.
  std::map<std::string, std::shared_ptr<const backend::Backend>> registered;
  std::vector<std::pair<OpenContext, std::weak_ptr<backend::Context>>> contexts;
};

Registry& registry() {
  return made_once([] { return Registry(); });
}

/// Null if none is open.
std::shared_ptr<backend::Context> find_context(const OpenContext& wanted) {
  const TableLock lock;
  auto& contexts = registry().contexts;
  std::erase_if(contexts, [](const auto& entry) { return entry.second.expired(); });
  const auto found = std::ranges::find_if(contexts, [&](const auto& entry) { return entry.first == wanted; });
  return found == contexts.end() ? nullptr : found->second.lock();
}

std::vector<fs::path> folders_to_search(std::span<const std::string> named) {
  std::vector<fs::path> folders;
  std::error_code ignored;
  for (const std::string& folder : named) {
    require(fs::is_directory(folders.emplace_back(path_of(folder)), ignored), "there is no folder of plug-ins at '",
            folder, "'");
  }
  std::istringstream variable(trusted_variable("FERRULE_PLUGINS"));
  variable.exceptions(std::ios::badbit);  // A stream would swallow a failed allocation.
  for (std::string folder; std::getline(variable, folder, kFolderSeparator);) folders.push_back(path_of(folder));
  if (const fs::path binary = path_of(own_binary()); !binary.empty()) {
    folders.push_back(binary.parent_path() / "ferrule-plugins");
    folders.push_back(binary.parent_path().parent_path() / FERRULE_LIBRARY_FOLDER / "ferrule-plugins");
  }
  return folders;
}

/// The file of each back end that is not built in, by name; empty for one that is registered.
std::map<std::string, std::string> catalogue(std::span<const std::string> plugin_folders) {
  std::map<std::string, std::string> files;
  {
    const TableLock lock;
    for (const auto& [name, backend] : registry().registered) files[name];
  }
  for (const fs::path& folder : folders_to_search(plugin_folders)) {
    for (const std::string& entry : names_in_folder(utf8_of(folder))) {
      const fs::path file = folder / path_of(entry);
      const std::string stem = utf8_of(file.stem());
      if (!stem.starts_with(kFilePrefix) || file.extension() != kLibrarySuffix) continue;
      if (const std::string name = stem.substr(kFilePrefix.size()); !is_built_in(name))
        files.emplace(name, utf8_of(file));
    }
  }
  return files;
}

std::string file_of(const std::string& name, std::span<const std::string> plugin_folders) {
  const auto files = catalogue(plugin_folders);
  if (files.contains(name)) return files.at(name);
  std::string choices = "cpu";
  for (const auto& [other, file] : files) choices += ", " + other;
  fail("there is no back end '", name, "'; the choices are ", choices, " and reference. No folder of plug-ins has ",
       kFilePrefix, name, kLibrarySuffix);
}

const backend::Backend& load_backend(const std::string& name, const std::string& file) {
  if (file.empty()) {
    const TableLock lock;
    return *registry().registered.at(name);
  }
  const SharedLibrary library(file);
  const auto version = library.find<int()>("ferrule_plugin_version");
  const auto entry = library.find<const backend::Backend*()>("ferrule_plugin");
  require(version && entry, file, " is no plug-in: it lacks FERRULE_PLUGIN");
  require(version() == backend::kVersion, file, " was built for version ", version(),
          " of the back-end interface, and this is version ", backend::kVersion, ": build it again");
  return *entry();
}

}  // namespace

bool is_built_in(std::string_view name) { return name == "cpu" || name == "reference"; }

void require_backend(const std::string& name, std::span<const std::string> plugin_folders) {
  if (!is_built_in(name)) file_of(name, plugin_folders);
}

std::shared_ptr<backend::Context> open_context(const std::string& name, const LoadOptions& options) {
  const std::string file = file_of(name, options.plugin_folders);
  const BackendOptions own =
      options.backend_options.contains(name) ? options.backend_options.at(name) : BackendOptions();
  try {
    const backend::Backend& backend = load_backend(name, file);
    const OpenContext wanted{&backend, own.settings, own.allocator.get(), own.queue, options.precision};
    const std::lock_guard turn(registry().opening);
    if (auto shared = own.tune ? nullptr : find_context(wanted)) return shared;
    std::shared_ptr<backend::Context> context = backend.open(own, options.precision);
    require(context != nullptr, "it opened no context");
    const TableLock lock;
    if (!own.tune) registry().contexts.emplace_back(wanted, context);
    return context;
  } catch (const Error& error) {
    fail("back end ", name, " cannot be used: ", error.what());
  }
}

void backend::register_backend(const std::string& name, std::shared_ptr<const Backend> backend) {
  require(backend && !name.empty(), "a back end to register needs a name and an object");
  const TableLock lock;
  require(!is_built_in(name) && registry().registered.emplace(name, backend).second, "there is a back end '", name,
          "' already");
}

std::vector<BackendInfo> list_backends(ListView<std::string> plugin_folders) {
  std::vector<BackendInfo> all{{.name = "cpu", .devices = cpu::describe(usable_cores(), chosen_isa())},
                               {.name = "reference", .devices = {"1 core"}}};
  for (const auto& [name, file] : catalogue(plugin_folders)) {
    BackendInfo& info = all.emplace_back(BackendInfo{name, file});
    try {
      info.devices = load_backend(name, file).devices();
    } catch (const Error& error) {
      info.problem = error.what();
    }
  }
  return all;
}

}  // namespace ferrule
