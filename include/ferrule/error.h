#pragma once

#include <stdexcept>

namespace ferrule {

/// Every failure that ferrule reports. The message names the file, the node and the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace ferrule
