#pragma once

#include <fmt/core.h>

#include <functional>
#include <nlohmann/json.hpp>

/// JSON's numbers are doubles. This is the one that prints as the float does: 0.1, and not 0.10000000149011612.
template <>
struct nlohmann::adl_serializer<float> {
  static void to_json(nlohmann::ordered_json& json, float number) {
    json = std::strtod(fmt::format("{}", number).c_str(), nullptr);
  }
};

namespace ferrule::cli {

using Json = nlohmann::ordered_json;

template <class Items, class Convert>
Json json_array(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(std::invoke(convert, item));
  return array;
}

/// On one line. An infinity or a NaN becomes null, and bytes that are not UTF-8 become U+FFFD.
inline std::string text_of(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }
inline void print_json(const Json& json) { fmt::print("{}\n", text_of(json)); }

}  // namespace ferrule::cli
