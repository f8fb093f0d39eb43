#pragma once

#include <concepts>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ferrule::cli {

/// A JSON value, held as its text, so that those who write JSON need not compile the JSON library.
class Json {
 public:
  /// null
  Json() = default;
  Json(bool value) : text_(value ? "true" : "false") {}
  Json(std::integral auto value) : text_(std::to_string(value)) {}
  /// JSON has no infinity or NaN, so those become null.
  Json(double value);
  Json(float value);
  /// Bytes that are not UTF-8 become U+FFFD.
  Json(std::string_view value);
  Json(const std::string& value) : Json(std::string_view(value)) {}
  Json(const char* value) : Json(std::string_view(value)) {}
  template <class T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
  template <class T>
  Json(const std::vector<T>& items) : Json(array(items, std::identity{})) {}

  static Json object(std::initializer_list<std::pair<std::string_view, Json>> members = {});
  static Json array();
  template <class Items, class Convert>
  static Json array(const Items& items, Convert convert) {
    Json result = array();
    for (const auto& item : items) result.push(std::invoke(convert, item));
    return result;
  }

  /// Adds a member to an object.
  Json& set(std::string_view key, const Json& value);
  /// Adds an item to an array.
  Json& push(const Json& item);

  const std::string& text() const { return text_; }
  /// On one line of standard output.
  void print() const;

 private:
  Json& append(std::string_view entry);

  std::string text_ = "null";
};

}  // namespace ferrule::cli
