#pragma once

#include <string>
#include <string_view>

namespace ferrule {

/// The path of a file of weights that a model names. Fails unless it lies in the model's folder or below it, so that a
/// model cannot read the user's other files.
///
/// Links are followed before that is checked. If the model is itself a link, as in the Hugging Face cache, the folder
/// of its target counts too, and so does that cache's shared store.
std::string locate_external_data(const std::string& model, std::string_view location);

}  // namespace ferrule
