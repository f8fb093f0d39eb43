#pragma once

#include "ferrule/backend.h"

// Finding back ends that use the public interface, and sharing their contexts.
namespace ferrule {

bool is_built_in(std::string_view name);

/// Fails, and lists the choices, if there is no back end of that name. It loads nothing.
void require_backend(const std::string& name, std::span<const std::string> plugin_folders);

/// The context that other models have open with the same options, or else a new one.
std::shared_ptr<backend::Context> open_context(const std::string& name, const LoadOptions& options);

}  // namespace ferrule
