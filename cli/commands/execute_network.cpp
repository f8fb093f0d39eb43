// Stands in for Arm NN's ExecuteNetwork. Scripts read what that prints, so its lines are kept to the letter.

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "commands/commands.h"
#include "conversion.h"
#include "execute_network/tensors.h"
#include "ferrule/session.h"
#include "files/files.h"
#include "files/npy.h"
#include "files/text.h"
#include "files/text_tensor.h"
#include "inputs/model.h"
#include "reports/reports.h"
#include "reports/step_graph.h"
#include "terminal/describe.h"
#include "timing.h"

namespace ferrule::cli {
namespace {

namespace fs = std::filesystem;

std::string info_line(const Port& port, const Shape& shape) {
  std::string sizes;
  for (const int64_t size : shape) sizes += (sizes.empty() ? "" : ",") + std::to_string(size);
  std::string line = fmt::format("{}, [{}], {}", printable(port.name), sizes, armnn_name_of(port.type.data_type()));
  if (const Quantization* quantization = port.type.quantization()) {
    line += fmt::format(" Quantization Offset: {} Quantization scale: {:g}", quantization->zero_points[0],
                        quantization->scales[0]);
  }
  return line;
}

/// Without their scales.
Json stored_numbers(const Tensor& tensor) {
  const Tensor stored = tensor.reinterpret(tensor.data_type());
  const auto listed = [&]<class T>(DataType type, T) {
    const Tensor values = converted(stored, type);
    return Json(std::vector<T>(values.data<T>(), values.data<T>() + values.size()));
  };
  return is_float(tensor.data_type()) ? listed(DataType::Float32, float{}) : listed(DataType::Int64, int64_t{});
}

/// ExecuteNetwork's measure, which takes even floats byte by byte. Only 0 says much; `ferrule compare` says more.
double byte_error(const Tensor& a, const Tensor& b) {
  if (a.data_type() != b.data_type() || a.size() != b.size())
    fail("cannot compare {} with {}", describe(a), describe(b));
  double sum = 0;
  for (size_t i = 0; i < a.byte_size(); ++i) sum += std::pow(a.data<uint8_t>()[i] - b.data<uint8_t>()[i], 2);
  return sum == 0 ? 0 : std::sqrt(sum / static_cast<double>(a.byte_size()));
}

class Executor {
 public:
  explicit Executor(const ExecuteNetworkOptions& options)
      : options_(options),
        model_(load_model(options.model, options.load)),
        load_ms_(since_start_.seconds() * 1e3),
        session_(session_of(model_)),
        inputs_(ordered_inputs(model_, options)),
        outputs_(ordered_outputs(model_, options)),
        sets_(read_input_sets(inputs_, options)) {
    check_file_count(options.output_files.size(), outputs_, "-w");
    check_file_count(options.expected_files.size(), outputs_, "-C");
  }

  void execute() {
    // Arm NN knows every shape and has made its plan before the first run that it times. Here a run does both.
    introduce(session_.run(sets_[0]));
    session_.reset_state();
    if (options_.saves_graph)
      write_file(fs::path(options_.model).replace_extension("dot").string(), {dot_of(step_graph(model_))});
    if (options_.prints_layers || options_.saves_layers) show_layers();
    const Tensors first = run(0);
    for (size_t iteration = 1; iteration < options_.iterations; ++iteration) run(iteration);
    compare(first);
    if (options_.lists_steps) {
      print_json(Json::object({{"steps", json_array(model_.steps(), step_json)}}));
    } else if (options_.profiles) {
      print_json(ProfileReport{Steps(session_.profile(sets_[0])), 1, measure_peak(options_.load.threads)});
    }
  }

 private:
  template <class... Arguments>
  void say(fmt::format_string<Arguments...> format, Arguments&&... arguments) const {
    if (!options_.json) fmt::print("{}\n", fmt::format(format, std::forward<Arguments>(arguments)...));
  }

  Session session_of(const Model& model) const { return Session(model, {.threads = options_.load.threads}); }

  void introduce(const Tensors& results) const {
    say("Info: Optimization time: {:.2f} ms\n", load_ms_);
    if (options_.iterations > 1) say("Info: Network will be executed {} times successively.", options_.iterations);
    if (options_.input_files.empty()) fmt::print(stderr, "Warning: there is no -d, so the inputs are zeros\n");
    say("===== Network Info =====\nInputs in order:");
    for (size_t k = 0; k < inputs_.ports.size(); ++k)
      say("{}", info_line(inputs_.ports[k], sets_[0][inputs_.positions[k]].shape()));
    say("Outputs in order:");
    for (size_t k = 0; k < results.size(); ++k) say("{}", info_line(model_.outputs()[k], results[k].shape()));
    say("");
  }

  /// In the order of the command line.
  Tensors presented(const Tensors& results) const {
    Tensors outputs;
    for (const size_t position : outputs_.positions) {
      const Tensor& output = results[position];
      const bool dequantizes = options_.dequantizes_outputs && output.type().quantization();
      outputs.push_back(dequantizes ? converted(output, DataType::Float32) : output.contiguous());
    }
    return outputs;
  }

  Tensors run(size_t iteration) {
    const Stopwatch running;
    const Tensors results = session_.run(sets_[iteration % sets_.size()]);
    const double milliseconds = running.seconds() * 1e3;

    const Tensors outputs = presented(results);
    Json json = Json::object();
    for (size_t k = 0; k < outputs.size(); ++k) {
      const std::string& name = outputs_.ports[k].name;
      if (const std::vector<std::string>& files = options_.output_files; !files.empty()) {
        write_tensor(std::string(trimmed(files[(iteration * outputs.size() + k) % files.size()])), name, outputs[k],
                     options_.uses_parser);
      }
      if (options_.hides_outputs) continue;
      if (options_.json) {
        json[name] = stored_numbers(outputs[k]);
      } else {
        say("{}: {}", printable(name), text_of_elements(outputs[k], Notation::Fixed));
      }
    }
    if (options_.json)
      print_json(Json::object({{"iteration", iteration + 1}, {"ms", milliseconds}, {"outputs", json}}));
    report_time(milliseconds);
    return outputs;
  }

  void report_time(double milliseconds) const {
    say("Info: Inference time: {:.2f} ms\n", milliseconds);
    if (options_.threshold == 0) return;
    say("Info: Threshold time: {:.2f} ms", options_.threshold);
    say("Info: Threshold time - Inference time: {:.2f} ms\n", options_.threshold - milliseconds);
    if (milliseconds > options_.threshold)
      fail("a run took {:.3g} ms, and -r allows {}", milliseconds, options_.threshold);
  }

  void compare(const Tensors& outputs) const {
    const auto report = [&](size_t k, const Tensor& other) {
      const double error = byte_error(outputs[k], other.contiguous());
      if (options_.json) print_json(Json::object({{"output", outputs_.ports[k].name}, {"byte_error", error}}));
      say("Byte level root mean square error: {:g}", error);
    };
    for (size_t k = 0; k < outputs.size() && !options_.expected_files.empty(); ++k) {
      Port port{outputs_.ports[k].name, outputs[k].type(), std::vector<Axis>()};
      for (const int64_t size : outputs[k].shape()) port.shape->push_back({size});
      report(k, read_tensor(options_.expected_files[k], port, false));
    }
    if (options_.other_backends.empty()) return;
    LoadOptions load = options_.load;
    load.backends = options_.other_backends;
    const Tensors others = presented(session_of(Model::load(options_.model, load)).run(sets_[0]));
    for (size_t k = 0; k < outputs.size(); ++k) report(k, others[k]);
  }

  /// From a second model, whose outputs are all the tensors, so that the timed one stays fused.
  void show_layers() const {
    LoadOptions load = options_.load;
    for (const NodeInfo& node : model_.nodes()) {
      for (const Port& port : node.outputs) load.outputs.push_back(port.name);
    }
    if (load.outputs.empty()) fail("the model has no layers to show, or none until a run gives it inputs");
    const Tensors results = session_of(Model::load(options_.model, load)).run(sets_[0]);
    const fs::path folder = fs::temp_directory_path() / "ArmNNIntermediateLayerOutputs";
    for (size_t k = 0; k < results.size(); ++k) {
      std::string name = load.outputs[k];
      if (options_.prints_layers) {
        const std::vector<int64_t> shape(results[k].shape().begin(), results[k].shape().end());
        print_json(Json::object({{"layerName", name}, {"shape", shape}, {"data", stored_numbers(results[k])}}));
      }
      std::ranges::replace(name, '/', '_');
      if (options_.saves_layers) write_npy((folder / fmt::format("{}_{:.200}.npy", k, name)).string(), results[k]);
    }
    if (options_.saves_layers) say("Info: The layers' outputs are in {}", folder.string());
  }

  const ExecuteNetworkOptions& options_;
  Stopwatch since_start_;
  Model model_;
  double load_ms_;
  Session session_;
  OrderedPorts inputs_;
  OrderedPorts outputs_;
  std::vector<Tensors> sets_;
};

void execute_network(const ExecuteNetworkOptions& options) { Executor(options).execute(); }

}  // namespace

void add_execute_network_command(CLI::App& app) {
  define(add_command(app, "execute-network", "Run a model with the flags, files and output of Arm NN's ExecuteNetwork",
                     {"ferrule execute-network -m model.tflite -c CpuAcc,CpuRef -d input.txt -I 10",
                      "ExecuteNetwork -m model.armnn -c GpuAcc,CpuAcc -d a.txt,b.txt -w output.txt"}),
         add_execute_network_flags, execute_network);
}

}  // namespace ferrule::cli
