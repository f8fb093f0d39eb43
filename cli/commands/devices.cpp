#include "ferrule/devices.h"

#include "commands/commands.h"
#include "options.h"
#include "terminal/json.h"
#include "terminal/table.h"

namespace ferrule::cli {
namespace {

void declare(CLI::App& command, Options& options) {
  add_plugin_folder_flag(command, options.load);
  add_json_flag(command, options.json);
}

Json backend_json(const BackendInfo& backend) {
  return Json::object(
      {{"name", backend.name}, {"file", backend.file}, {"devices", backend.devices}, {"problem", backend.problem}});
}

void devices(const Options& options) {
  const std::vector<BackendInfo> backends = list_backends(options.load.plugin_folders);
  if (options.json) return print_json(json_array(backends, backend_json));
  for (const BackendInfo& backend : backends) {
    for (const std::string& device : backend.devices) print_field(backend.name, device);
    if (!backend.problem.empty()) print_field(backend.name, "cannot be used: " + backend.problem);
  }
}

}  // namespace

void add_devices_command(CLI::App& app) {
  define(add_command(app, "devices", "List the back ends, and the devices that they find",
                     {"ferrule devices", "ferrule devices --plugins /opt/npu"}),
         declare, devices);
}

}  // namespace ferrule::cli
