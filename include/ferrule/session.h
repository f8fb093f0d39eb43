#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ferrule/list_view.h"
#include "ferrule/model.h"
#include "ferrule/tensor.h"

namespace ferrule {

struct SessionOptions {
  /// The most threads that a run uses, the caller's included. 0 is all the cores that the process may use.
  int threads = 0;
  /// If set, it is asked on the caller's thread, before each step and within a long one. A yes throws Cancelled.
  std::function<bool()> cancelled;
};

using NamedTensors = std::map<std::string, Tensor, std::less<>>;

/// Runs a model. It holds the working memory and the state, and serves one caller at a time.
class FERRULE_API Session {
 public:
  explicit Session(Model model, const SessionOptions& options = {});
  /// A session on the same model, with a copy of the state.
  Session(const Session& other);
  Session(Session&& other) noexcept;
  Session& operator=(Session other) noexcept;
  ~Session();

  const Model& model() const;

  /// Takes the inputs, and returns new outputs, in the model's order. Shapes may change from run to run. A contiguous
  /// input is read in place, and a quantised one may be given as its plain integers.
  std::vector<Tensor> run(ListView<Tensor> inputs, std::string_view signature = {});
  /// The same, by name. It also takes Model::optional_inputs(), and compiles the model again for each new set of those.
  NamedTensors run_named(const NamedTensors& inputs, std::string_view signature = {});
  /// Writes the results to `outputs`, which must have their types and shapes; an absent Tensor drops one. An output
  /// is written in place if it is contiguous and overlaps no input, or is the very input that the model scatters
  /// into to make it, as with a KV cache of a fixed size. Outputs must not overlap each other.
  void run_into(ListView<Tensor> inputs, ListView<Tensor> outputs, std::string_view signature = {});
  /// Runs once, and reports each step that took time.
  std::vector<StepInfo> profile(ListView<Tensor> inputs, std::string_view signature = {});

  /// Plans and allocates for these input shapes, which a run otherwise does on meeting them. Afterwards, `run_into` on
  /// one thread and `reset_state` make no allocation, lock or system call, within the limits in docs/cpp.md.
  void prepare(ListView<Shape> shapes, std::string_view signature = {});
  /// Model::steps(), but for the sizes last run or prepared, which a back end may have left to the reference.
  std::vector<StepInfo> steps() const;
  /// The working memory. It grows with the runs, and shrinks after many small ones unless `prepare` has been called.
  size_t arena_bytes() const;

  /// The names of the tensors that last from run to run: variables, recurrent cells, and tied inputs.
  std::vector<std::string> state_names() const;
  /// A copy of one of them.
  Tensor state(std::string_view name) const;
  void set_state(std::string_view name, const Tensor& value);
  /// Returns every state to its initial value. A tied input starts as zeros: empty along an axis that grows, and along
  /// other free axes as large as the next run calls for.
  void reset_state();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace ferrule
