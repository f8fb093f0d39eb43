#pragma once

#include <initializer_list>
#include <span>

namespace ferrule {

/// A parameter that takes a vector, an array, a span or a braced list, and copies none of them.
template <class T>
class ListView : public std::span<const T> {
 public:
  using std::span<const T>::span;
  ListView(std::span<const T> items) : std::span<const T>(items) {}
  ListView(std::initializer_list<T> items) : std::span<const T>(items.begin(), items.size()) {}
};

}  // namespace ferrule
