#pragma once

#include <cstdint>

// The two 16-bit float formats, as bit patterns. Narrowing rounds to the nearest, ties to even.
namespace ferrule {

float float16_to_float(uint16_t bits);
uint16_t to_float16(double value);
float bfloat16_to_float(uint16_t bits);
uint16_t to_bfloat16(float value);

}  // namespace ferrule
