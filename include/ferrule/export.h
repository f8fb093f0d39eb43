#pragma once

/// Marks what the shared library exports.
#define FERRULE_API __attribute__((visibility("default")))
