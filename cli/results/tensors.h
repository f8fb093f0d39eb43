#pragma once

#include <span>

#include "ferrule/model.h"
#include "results/result.h"

namespace ferrule::cli {

/// A line for each output, with its first few elements. Its JSON has them all if `with_values`.
void add_tensors(Result& result, const std::vector<Port>& ports, std::span<const Tensor> outputs, bool with_values);

/// Writes output_0.npy and so on, and for a sequence output_0/0.npy and so on. Files are never named after outputs,
/// whose names may hold anything.
void write_tensors(const std::string& folder, std::span<const Tensor> outputs);

/// Gathers each output of several runs into one tensor, with a new first axis.
class Stacks {
 public:
  void add_run(std::span<const Tensor> outputs);
  /// They are valid until the next run is added.
  std::vector<Tensor> tensors();

 private:
  struct Stack {
    DataType type;
    Shape item;
    std::string bytes;
    std::vector<std::string> strings;
  };

  std::vector<Stack> stacks_;
  int64_t runs_ = 0;
};

}  // namespace ferrule::cli
