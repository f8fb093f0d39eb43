// The only file that sees nlohmann/json.

#include "terminal/json.h"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace ferrule::cli {

Json::Json(double value) : text_(std::isfinite(value) ? fmt::format("{}", value) : "null") {}
Json::Json(float value) : text_(std::isfinite(value) ? fmt::format("{}", value) : "null") {}
Json::Json(std::string_view value)
    : text_(nlohmann::json(value).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)) {}

Json Json::object(std::initializer_list<std::pair<std::string_view, Json>> members) {
  Json result;
  result.text_ = "{}";
  for (const auto& [key, value] : members) result.set(key, value);
  return result;
}

Json Json::array() {
  Json result;
  result.text_ = "[]";
  return result;
}

Json& Json::set(std::string_view key, const Json& value) { return append(Json(key).text_ + ':' + value.text_); }
Json& Json::push(const Json& item) { return append(item.text_); }

Json& Json::append(std::string_view entry) {
  const char bracket = text_.back();
  text_.pop_back();
  if (text_.size() > 1) text_ += ',';
  text_.append(entry) += bracket;
  return *this;
}

void Json::print() const { fmt::print("{}\n", text_); }

}  // namespace ferrule::cli
