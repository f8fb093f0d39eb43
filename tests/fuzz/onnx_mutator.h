#pragma once

#include <string>
#include <string_view>

#include "dice.h"

// Mutations of an ONNX model, which keep its encoding sound.
namespace ferrule::fuzz {

/// Changes a number, a name or a constant, repeats or drops a field, or swaps an input for a constant or back.
std::string mutate_onnx(std::string_view original, Dice& dice);

/// Takes over a field of the donor, such as an operator's type or an attribute, or feeds the donor's whole graph.
std::string cross_onnx(std::string_view original, std::string_view donor, Dice& dice);

}  // namespace ferrule::fuzz
