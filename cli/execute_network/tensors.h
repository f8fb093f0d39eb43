#pragma once

#include "execute_network/flags.h"
#include "ferrule/tensor.h"

// From ExecuteNetwork's lists of names and files to tensors, and back.
namespace ferrule::cli {

using Tensors = std::vector<Tensor>;

/// Ports in the order in which the command line lists their files.
struct OrderedPorts {
  std::vector<Port> ports;
  /// Where each is in the model's order.
  std::vector<size_t> positions;
};

/// With the shapes that -s gives them.
OrderedPorts ordered_inputs(const Model& model, const ExecuteNetworkOptions& options);
/// Without -o they are sorted by name, as ExecuteNetwork has them from its parsers.
OrderedPorts ordered_outputs(const Model& model, const ExecuteNetworkOptions& options);

/// Fails unless there are whole sets of files.
void check_file_count(size_t files, const OrderedPorts& ordered, std::string_view flag);
/// A .npy file or text.
Tensor read_tensor(const std::string& path, const Port& port, bool quantizes);
/// Each set is in the model's order. Without files there is one, of zeros.
std::vector<Tensors> read_input_sets(const OrderedPorts& inputs, const ExecuteNetworkOptions& options);
void write_tensor(const std::string& path, const std::string& name, const Tensor& tensor, bool has_heading);

}  // namespace ferrule::cli
