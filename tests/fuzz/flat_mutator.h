#pragma once

#include <string>
#include <string_view>

#include "dice.h"

// Mutations of any FlatBuffer, which keep its offsets sound.
namespace ferrule::fuzz {

/// Changes, adds or drops a field, changes or resizes a vector, or points a link at another object of its kind.
std::string mutate_flatbuffer(std::string_view original, Dice& dice);

/// Points a link at the donor's object of the same kind: other options for an operator, say.
std::string cross_flatbuffers(std::string_view original, std::string_view donor, Dice& dice);

}  // namespace ferrule::fuzz
