#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ferrule/model.h"
#include "ferrule/tensor.h"

namespace ferrule {

struct SessionOptions {
  /// The most threads that a run uses, the caller's included. 0 is all the cores that the process may use.
  int threads = 0;
};

/// Runs a model. It holds the working memory and the state, and serves one caller at a time.
class Session {
 public:
  explicit Session(Model model, const SessionOptions& options = {});
  /// A session on the same model, with a copy of the state.
  Session(const Session& other);
  Session(Session&& other) noexcept;
  Session& operator=(Session other) noexcept;
  ~Session();

  const Model& model() const;

  /// Takes the inputs, and returns new outputs, in the model's order. Shapes may change from run to run. A quantised
  /// input may be given as its plain integers.
  std::vector<Tensor> run(std::span<const Tensor> inputs, std::string_view signature = {});
  /// Runs once, and reports each step that took time.
  std::vector<StepInfo> profile(std::span<const Tensor> inputs, std::string_view signature = {});

  /// Plans for these input shapes, which a run otherwise does on meeting them. Steps whose sizes depend on data are
  /// still planned when a run reaches them.
  void prepare(std::span<const Shape> shapes, std::string_view signature = {});
  /// The working memory, which is as large as the largest plan so far needs.
  size_t arena_bytes() const;

  /// The names of the tensors that last from run to run: variables, recurrent cells, and tied inputs.
  std::vector<std::string> state_names() const;
  /// A copy of one of them.
  Tensor state(std::string_view name) const;
  void set_state(std::string_view name, const Tensor& value);
  /// Returns every state to its initial value. A tied input starts as zeros, with size 1 along free axes.
  void reset_state();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace ferrule
