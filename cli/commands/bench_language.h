#pragma once

#include "options.h"

namespace ferrule::cli {

/// Whether the model takes tokens and a KV cache, and gives logits.
bool is_decoder(const Model& model);
/// Times a prompt, and then single tokens after it.
void bench_language(const TimingOptions& options);

}  // namespace ferrule::cli
