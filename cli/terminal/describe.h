#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <vector>

#include "ferrule/error.h"
#include "ferrule/model.h"
#include "ferrule/tensor.h"

namespace ferrule::cli {

template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// With control characters and bytes that are not UTF-8 escaped, so that a name from a file cannot steer the terminal.
std::string printable(std::string_view name);
std::string comma_separated(const std::vector<std::string>& items);
/// There is always one part more than there are separators.
std::vector<std::string_view> split(std::string_view text, char separator);

std::string describe(const Shape& shape);
/// Such as "float32[batch, 3, ?, ?]".
std::string describe(const Port& port);
std::string describe(const Tensor& tensor);
std::string describe_shapes(std::span<const Tensor> tensors);

}  // namespace ferrule::cli
