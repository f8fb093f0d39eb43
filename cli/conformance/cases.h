#pragma once

#include "conformance/trial.h"

// Each of these builds one random trial, and keeps its outputs.
namespace ferrule::cli {

enum class Operands { Floats, Bytes };
enum class Grouping { Dense, Depthwise, Transposed };

template <Operands, Grouping>
void convolution(Trial& trial);
template <Operands>
void matrix_product(Trial& trial);
void integer_product(Trial& trial);
void narrow_weights(Trial& trial);
void wide_product(Trial& trial);
void pool(Trial& trial);
void fused_chain(Trial& trial);
void fused_bytes(Trial& trial);

void attention(Trial& trial);
void cache_update(Trial& trial);

void random_graph(Trial& trial);

}  // namespace ferrule::cli
