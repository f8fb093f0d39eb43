#include "training.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "ferrule/save.h"
#include "ferrule/training.h"
#include "gil.h"
#include "options.h"

namespace ferrule::python {
namespace {

using namespace nb::literals;
using Names = std::vector<std::string>;

TrainingOptions training_options(const nb::dict& given) {
  TrainingOptions options;
  options.loss = static_cast<Loss>(nb::cast<int>(given["loss"]));
  options.optimizer = static_cast<Optimizer>(nb::cast<int>(given["optimizer"]));
  read(given, "weights", options.weights);
  read(given, "output", options.output);
  read(given, "class_axis", options.class_axis);
  read(given, "learning_rate", options.learning_rate);
  read(given, "momentum", options.momentum);
  read(given, "weight_decay", options.weight_decay);
  read(given, "variance_momentum", options.variance_momentum);
  read(given, "epsilon", options.epsilon);
  return options;
}

/// The package makes its callers take turns.
struct BoundTrainer : Trainer {
  BoundTrainer(const Model& model, const TrainingOptions& options, int threads)
      : Trainer(model, options, {threads, SignalWatch()}),
        ports(model.inputs()),
        target_type(options.loss == Loss::CrossEntropy ? DataType::Int64 : DataType::Float32) {}

  std::vector<Port> ports;
  DataType target_type;
};

float step(BoundTrainer& trainer, std::vector<nb::object> arrays, nb::object targets, float learning_rate) {
  std::vector<Tensor> inputs(arrays.size());
  for (size_t k = 0; k < arrays.size() && k < trainer.ports.size(); ++k) {
    inputs[k] = to_tensor(arrays[k], trainer.ports[k].type.data_type(), trainer.ports[k].name);
  }
  const Tensor wanted = targets.is_none() ? Tensor() : to_tensor(targets, trainer.target_type, "targets");
  trainer.set_learning_rate(learning_rate);
  const GilReleased released;
  return trainer.step(inputs, wanted);
}

nb::tuple fine_tune(const Model& model, const Names& classes, const std::vector<size_t>& labels, nb::handle input,
                    const nb::dict& given, nb::handle progress, int threads) {
  FineTuningOptions options;
  read(given, "layers", options.layers);
  read(given, "epochs", options.epochs);
  read(given, "batch_size", options.batch_size);
  read(given, "learning_rate", options.learning_rate);
  read(given, "held_out", options.held_out);
  read(given, "seed", options.seed);
  options.progress = progress_through(progress);
  const auto example = [&](size_t index) {
    const nb::gil_scoped_acquire gil;
    nb::object array = input(index);
    return to_tensor(array, model.inputs()[0].type.data_type(), model.inputs()[0].name).clone();
  };
  const FineTuned result = [&] {
    const GilReleased released;
    return finetune(model, {classes, labels, example}, options, {threads, SignalWatch()});
  }();
  return nb::make_tuple(result.model, result.loss, result.held_out, result.correct);
}

}  // namespace

void define_training(nb::module_& module) {
  module.def("gradient", [](const Model& model, std::string_view output, const Names& names) {
    const GilReleased released;
    return gradient(model, output, names);
  });
  module.def("save_onnx", [](const Model& model, const nb::bytes& path) {
    const std::string name(path.c_str(), path.size());
    const GilReleased released;
    save_onnx(model, name);
  });
  module.def("finetune", fine_tune, "model"_a, "classes"_a, "labels"_a, "input"_a, "options"_a, "progress"_a.none(),
             "threads"_a);

  nb::class_<BoundTrainer>(module, "Trainer")
      .def("__init__",
           [](BoundTrainer* self, const Model& model, const nb::dict& given, int threads) {
             const TrainingOptions options = training_options(given);
             const GilReleased released;
             new (self) BoundTrainer(model, options, threads);
           })
      .def("step", step, "inputs"_a, "targets"_a.none(), "learning_rate"_a)
      .def("weight_names", [](const BoundTrainer& self) { return self.weight_names(); })
      .def("weight", [](const BoundTrainer& self, std::string_view name) { return to_array(self.weight(name)); })
      .def("gradient", [](const BoundTrainer& self, std::string_view name) { return to_array(self.gradient(name)); })
      .def("set_weight", [](BoundTrainer& self, std::string_view name,
                            nb::object value) { self.set_weight(name, to_tensor(value, DataType::Float32, name)); })
      .def("model", [](const BoundTrainer& self) {
        const GilReleased released;
        return self.model();
      });
}

}  // namespace ferrule::python
