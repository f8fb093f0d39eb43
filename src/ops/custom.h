#pragma once

#include "ferrule/custom_op.h"
#include "graph/op.h"

namespace ferrule {

using CustomOps = std::vector<std::shared_ptr<const CustomOp>>;

/// Null if there is none of that name.
std::shared_ptr<const CustomOp> find_custom_op(const CustomOps& ops, std::string_view name);

struct CustomCall {
  std::shared_ptr<const CustomOp> op;
  Attributes attributes;
  bool operator==(const CustomCall&) const = default;
};
void append(std::string& out, const CustomCall& call);

/// An operator of the caller's. Nothing is known of what it does, so it is treated as one that is random.
struct Custom {
  CustomCall call;
  static constexpr OpKind kKind = OpKind::Random;
  FERRULE_OP(Custom, call);
};

}  // namespace ferrule
