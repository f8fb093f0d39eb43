#pragma once

#include <type_traits>

namespace ferrule {

template <class Signature>
class FunctionRef;

/// Refers to a callable that outlives it. Unlike `std::function` it never allocates.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class Callable>
  requires(!std::is_same_v<Callable, FunctionRef> && std::is_invocable_v<const Callable&, Args...>)
      FunctionRef(const Callable& callable)
      : callable_(&callable), call_([](const void* target, Args... args) -> Result {
          return (*static_cast<const Callable*>(target))(static_cast<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return call_(callable_, static_cast<Args>(args)...); }

 private:
  const void* callable_;
  Result (*call_)(const void*, Args...);
};

}  // namespace ferrule
