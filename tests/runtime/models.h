#pragma once

#include "ferrule/builder.h"
#include "ferrule/ops.h"
#include "ferrule/session.h"
#include "support/graphs.h"

namespace ferrule::testing {

inline constexpr DataType kFloat = DataType::Float32;

/// Whether `action` throws an Error whose message has these words.
inline ::testing::AssertionResult fails_with(const std::function<void()>& action, std::string_view words) {
  const std::string message = error_of(action);
  return ::testing::AssertionResult(message.find(words) != std::string::npos) << "the message is: " << message;
}

/// From x [?, 2] and total [1, 2]: y = x + total, and next = total + the sums of x's columns.
inline Model accumulator(const LoadOptions& options = {}) {
  Builder builder;
  const auto x = builder.input("x", kFloat, {Axis::kFree, 2});
  const auto total = builder.input("total", kFloat, {1, 2});
  builder.output("y", builder.add(Binary{BinaryKind::Add}, {x, total}));
  builder.output("next", builder.add(Binary{BinaryKind::Add}, {total, builder.add(Reduce{ReduceKind::Sum, {0}}, {x})}));
  return builder.build(options);
}

}  // namespace ferrule::testing
