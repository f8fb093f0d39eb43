#pragma once

#include "command_list.h"
#include "device/workspace.h"

namespace ferrule::opencl {

/// What the plans of one context share.
struct DeviceContext {
  DeviceContext(const BackendOptions& options, Precision precision)
      : settings(options.settings),
        device(settings, options, precision),
        programs(device, settings),
        workspace(device),
        tune(options.tune),
        halves(precision == Precision::Fast) {}

  Settings settings;
  Device device;
  Programs programs;
  Workspace workspace;
  /// See BackendOptions.
  std::function<void(size_t done, size_t total)> tune;
  bool halves;
};

/// Compiles the command list's kernels, and lays out its memory. Its first `inputs` ports are inputs.
std::unique_ptr<backend::Plan> make_plan(DeviceContext& context, CommandList commands, size_t inputs);

}  // namespace ferrule::opencl
