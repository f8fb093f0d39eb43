#pragma once

#include <stdexcept>

#include "ferrule/export.h"

namespace ferrule {

/// Every failure that ferrule reports. The message names the file, the node and the cause.
class FERRULE_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A tensor needs more than ferrule allows, such as more axes. A load or a run reports it as a plain Error.
class FERRULE_API LimitError : public Error {
 public:
  using Error::Error;
};

/// Ends a run that SessionOptions::cancelled has stopped. The session stays usable, and its state is unchanged.
class FERRULE_API Cancelled : public Error {
 public:
  Cancelled() : Error("the run was cancelled") {}
};

}  // namespace ferrule
