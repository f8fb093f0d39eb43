#pragma once

#include "base/fail.h"
#include "graph/op.h"
#include "tensor/elements.h"
#include "tensor/objects.h"
#include "tensor/types.h"

// For the source files of operator families.
namespace ferrule {

template <class T>
requires requires { T::kFieldNames; }
void append(std::string& out, const T& record) {
  out += T::kName;
  out += '{';
  record.visit_fields([&](const auto&... fields) {
    [[maybe_unused]] size_t index = 0;
    ((out += text(index ? ", " : "", list_item(T::kFieldNames, index), "=", fields), ++index), ...);
  });
  out += '}';
}

template <class Descriptor>
constexpr OpKind kind_of() {
  if constexpr (requires { Descriptor::kKind; }) return Descriptor::kKind;
  return OpKind::General;
}

template <class Descriptor>
constexpr OpRules rules_of(bool takes_objects = false) {
  using Self = const Descriptor*;
  OpRules rules{.name = Descriptor::kName, .kind = kind_of<Descriptor>()};
  rules.takes_objects =
      takes_objects || rules.kind == OpKind::Reshaping || rules.kind == OpKind::ControlFlow || requires {
    &Descriptor::view;
  };
  rules.copy = [](const void* self) -> std::shared_ptr<const void> {
    return std::make_shared<const Descriptor>(*static_cast<Self>(self));
  };
  rules.equal = [](const void* a, const void* b) { return *static_cast<Self>(a) == *static_cast<Self>(b); };
  rules.print = [](const void* self, std::string& out) { append(out, *static_cast<Self>(self)); };
  rules.infer = [](const void* self, Inference& in) { static_cast<Self>(self)->infer(in); };
  if constexpr (requires { &Descriptor::view; }) {
    rules.view = [](const void* self, std::span<const Tensor> inputs, const Shape& result) {
      return static_cast<Self>(self)->view(inputs, result);
    };
  } else if constexpr (kind_of<Descriptor>() != OpKind::Reshaping && kind_of<Descriptor>() != OpKind::ControlFlow) {
    rules.evaluate = [](const void* self, const Evaluation& io) { static_cast<Self>(self)->evaluate(io); };
  }
  if constexpr (requires { &Descriptor::permuted; }) {
    rules.permuted = [](const void* self, const Ints& order) -> std::optional<Op> {
      return static_cast<Self>(self)->permuted(order);
    };
  }
  return rules;
}

/// Fails unless `axis` is in [0, rank). Descriptors hold such axes; importers resolve the negative ones.
inline size_t checked_axis(int64_t axis, size_t rank) {
  require(axis >= 0, "axis ", axis, " is negative");
  return static_cast<size_t>(resolve_axis(axis, rank));
}

/// The same for several, which must differ.
inline void check_axes(const Ints& axes, size_t rank) {
  require(resolve_axes(axes, rank) == axes, "axes ", axes, " include a negative one");
}

/// Scales along an axis do not follow elements that are repeated, joined or mixed, so such results are floats.
inline ElementType uniform_or_float(const ElementType& type) { return is_uniform(type) ? type : DataType::Float32; }

/// Where `axes` of `x.permute(order)` lie in `x`.
inline Ints permuted_axes(Ints axes, const Ints& order) {
  for (int64_t& axis : axes) axis = order[axis];
  return axes;
}

}  // namespace ferrule

#define FERRULE_DEFINE_OP(Name) constinit const OpRules Name::kRules = rules_of<Name>()
/// For an operator that works on strings, or that moves elements without looking at them.
#define FERRULE_DEFINE_OP_ON_OBJECTS(Name) constinit const OpRules Name::kRules = rules_of<Name>(true)
