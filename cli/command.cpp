#include "command.h"

#include <charconv>
#include <type_traits>
#include <utility>

#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

template <class Value>
Value parse_value(std::string_view text) {
  if constexpr (std::is_same_v<Value, std::string>) {
    return std::string(text);
  } else {
    Value number{};
    const char* const end = text.data() + text.size();
    const auto [next, error] = std::from_chars(text.data(), end, number);
    if (error == std::errc{} && next == end) return number;
    throw UsageError(fmt::format("expected a {}number, not '{}'", std::is_integral_v<Value> ? "whole " : "", text));
  }
}

}  // namespace

Flag& Flags::toggle(std::string names, bool& target, std::string help) {
  return add({std::move(names), "", std::move(help), [&target](const std::string&) { target = true; }});
}

Flag& Flags::text(std::string names, std::string value, std::string& target, std::string help) {
  const auto take = [&target](const std::string& text) { target = text; };
  return add({std::move(names), std::move(value), std::move(help), take});
}

template <class Number>
Flag& Flags::number(std::string names, Number& target, double least, double most, std::string help) {
  const auto take = [&target, least, most](const std::string& text) {
    target = parse_value<Number>(text);
    const auto real = static_cast<double>(target);
    if (!(real >= least && real <= most)) throw UsageError(fmt::format("{} is not from {} to {}", text, least, most));
  };
  return add({std::move(names), std::is_integral_v<Number> ? "N" : "X", std::move(help), take});
}

template <class Item>
Flag& Flags::list(std::string names, std::vector<Item>& target, std::string help) {
  const auto take = [&target, first = true](std::string_view text) mutable {
    if (std::exchange(first, false)) target.clear();
    for (const std::string_view item : split(text, ',')) target.push_back(parse_value<Item>(item));
  };
  return add({std::move(names), "LIST", std::move(help), take});
}

template Flag& Flags::number(std::string, int&, double, double, std::string);
template Flag& Flags::number(std::string, size_t&, double, double, std::string);
template Flag& Flags::number(std::string, float&, double, double, std::string);
template Flag& Flags::number(std::string, double&, double, double, std::string);
template Flag& Flags::list(std::string, std::vector<std::string>&, std::string);
template Flag& Flags::list(std::string, std::vector<float>&, std::string);

}  // namespace ferrule::cli
