#include <algorithm>
#include <filesystem>

#include "commands/commands.h"
#include "conversion.h"
#include "files/labels.h"
#include "files/npy.h"
#include "inputs/inputs.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

constexpr int64_t kPreviewCount = 8;

/// The first few elements, as they are stored.
std::string preview(const Tensor& tensor) {
  const int64_t count = std::min(tensor.size(), kPreviewCount);
  const Tensor first = tensor.reinterpret(tensor.data_type()).reshape({tensor.size()}).slice(0, 0, count);
  const bool real = is_float(tensor.data_type());
  const Tensor numbers = converted(first, real ? DataType::Float64 : DataType::Int64);
  std::vector<std::string> items;
  for (int64_t i = 0; i < count; ++i) {
    if (real) {
      items.push_back(fmt::format("{:.6g}", numbers.data<double>()[i]));
    } else if (tensor.data_type() == DataType::UInt64) {
      items.push_back(std::to_string(numbers.data<uint64_t>()[i]));
    } else {
      items.push_back(std::to_string(numbers.data<int64_t>()[i]));
    }
  }
  if (count < tensor.size()) items.emplace_back("...");
  return comma_separated(items);
}

void print_outputs(const std::vector<Port>& ports, const std::vector<Tensor>& outputs) {
  for (size_t k = 0; k < outputs.size(); ++k) {
    fmt::print("{}: {} = {}\n", printable(ports[k].name), describe(outputs[k]), preview(outputs[k]));
  }
}

void write_outputs(const std::filesystem::path& folder, const std::vector<Tensor>& outputs) {
  for (size_t k = 0; k < outputs.size(); ++k) write_npy(folder / fmt::format("output_{}.npy", k), outputs[k]);
}

struct RunOptions : Options {
  std::string output_dir;
  std::string labels;
  size_t top = 5;
  bool dequantize = false;
};

void declare(Flags& flags, RunOptions& options) {
  add_model_flags(flags, options);
  add_input_flags(flags, options);
  flags.text("-o,--output-dir", "DIR", options.output_dir, "Write output_0.npy and so on here");
  flags.toggle("--dequantize", options.dequantize, "Give quantised outputs as float32");
  flags.text("--labels", "FILE", options.labels, "Print the best classes; one label on each line");
  flags.number("--top", options.top, 1, 1e6, "How many classes (default: 5)");
}

void run(const RunOptions& options) {
  const Model model = Model::load(options.model, options.load);
  const std::vector<Inputs> runs = read_inputs(model, options, Missing::Refuse);
  const std::vector<std::string> labels =
      options.labels.empty() ? std::vector<std::string>{} : read_labels(options.labels);

  Session session(model, options.session);
  for (size_t r = 0; r < runs.size(); ++r) {
    std::vector<Tensor> outputs = session.run(runs[r], options.signature);
    for (Tensor& output : outputs) {
      if (options.dequantize && output.type().quantization()) output = converted(output, DataType::Float32);
    }

    if (runs.size() > 1) fmt::print("run {}\n", r);
    if (labels.empty()) {
      print_outputs(model.outputs(options.signature), outputs);
    } else {
      print_best_classes(outputs, labels, options.top);
    }
    if (options.output_dir.empty()) continue;
    write_outputs(runs.size() > 1 ? fmt::format("{}/run_{}", options.output_dir, r) : options.output_dir, outputs);
  }
}

}  // namespace

Command run_command() {
  return {{.name = "run",
           .summary = "Run a model on tensors or images",
           .examples = {"ferrule run model.onnx -i input.npy -o out"}},
          declare,
          run};
}

}  // namespace ferrule::cli
