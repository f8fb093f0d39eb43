#pragma once

#include <memory>
#include <string>

namespace ferrule {

/// A descriptor's field that is too large to copy, compare or print.
template <class T>
class Shared {
 public:
  Shared(T value) : value_(std::make_shared<const T>(std::move(value))) {}

  const T& operator*() const { return *value_; }
  const T* operator->() const { return value_.get(); }
  bool operator==(const Shared&) const = default;
  friend void append(std::string& out, const Shared& /*field*/) { out += "..."; }

 private:
  std::shared_ptr<const T> value_;
};

}  // namespace ferrule
