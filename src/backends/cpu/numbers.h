#pragma once

#include <optional>

#include "backends/cpu/kernels/kernels.h"
#include "ferrule/ops/elementwise.h"
#include "tensor/elements.h"
#include "tensor/types.h"

// Element types, as the kernels know them.
namespace ferrule::cpu {

std::optional<Number> number_of(DataType type);
inline int64_t size_of(const ElementType& type) { return bit_width(type.data_type()) / 8; }

/// float32, or integers of 8 or 16 bits with one scale: what vector kernels turn into floats and back.
bool is_coded(const ElementType& type);
/// Coded, or float16: it can be computed with as float32.
inline bool is_like_floats(const ElementType& type) { return is_coded(type) || type == DataType::Float16; }
/// 8 bits with one scale.
bool is_coded_byte(const ElementType& type);
/// Of a uniform type that has a Number, or of float16.
Coding coding_of(const ElementType& type);

/// For integers that are plain or have one scale. Else null.
const ExtremeKernels* extreme_kernels(const MapKernels& kernels, const ElementType& type, bool largest);

/// A Clamp that changes nothing.
inline constexpr Unary kNoClamp{UnaryKind::Clamp, -kInfinity, kInfinity};
/// How to store results of a coded type or of int32, with `clamp` applied to their real values.
OutputStage output_stage_of(const ElementType& type, const Unary& clamp = kNoClamp);

}  // namespace ferrule::cpu
