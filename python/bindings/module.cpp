// ferrule._core. It is private to the package, and _core.pyi describes it.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "ferrule/training.h"
#include "ferrule/version.h"
#include "gil.h"
#include "language.h"
#include "quantize.h"
#include "records.h"
#include "shared_session.h"
#include "training.h"
#include "vision.h"

namespace ferrule::python {
namespace {

using namespace nb::literals;
using Names = std::vector<std::string>;

template <class Item>
nb::list records_of(const std::vector<Item>& items, nb::tuple (*record)(const Item&)) {
  nb::list records;
  for (const Item& item : items) records.append(record(item));
  return records;
}

Model load(const nb::bytes& path, const std::optional<nb::bytes>& content, const std::optional<Names>& backends,
           const std::vector<std::pair<std::string, std::string>>& states, const nb::list& custom_ops, bool fast,
           int threads, const Names& outputs, const Names& plugins,
           const std::vector<std::tuple<std::string, std::string, std::string>>& settings,
           std::optional<bool> map_files, const std::vector<std::pair<std::string, uint64_t>>& limits,
           const std::vector<std::pair<std::string, std::vector<int64_t>>>& shapes, bool free_inputs) {
  LoadOptions options{.origin = {path.c_str(), path.size()},
                      .precision = fast ? Precision::Fast : Precision::Exact,
                      .threads = threads,
                      .outputs = outputs,
                      .map_files = map_files,
                      .shapes = {shapes.begin(), shapes.end()},
                      .free_inputs = free_inputs};
  if (backends) options.backends = *backends;
  options.plugin_folders = plugins;
  for (const auto& [backend, name, value] : settings) options.backend_options[backend].settings[name] = value;
  for (const auto& [name, value] : limits) options.limits.set(name, value);
  for (const auto& [output, input] : states) options.states.push_back({output, input});
  for (const nb::handle adapter : custom_ops) options.custom_ops.push_back(custom_op_from(adapter));
  const auto bytes =
      content ? std::as_bytes(std::span(content->c_str(), content->size())) : std::span<const std::byte>();
  const GilReleased released;
  return content ? Model::from_bytes(bytes, options) : Model::load(options.origin, options);
}

nb::dict dict_of(const Metadata& metadata) {
  nb::dict entries;
  for (const auto& [key, value] : metadata) entries[lenient_text(key)] = text_or_bytes(value);
  return entries;
}

nb::tuple info_record(const Model& model) {
  const ModelInfo& info = model.info();
  return nb::make_tuple(lenient_text(info.producer), lenient_text(info.description), lenient_text(info.domain),
                        info.version, lenient_text(info.graph_name), lenient_text(info.graph_description),
                        dict_of(info.entries));
}

nb::list outputs_for(const Model& model, const std::vector<std::vector<int64_t>>& shapes, std::string_view signature) {
  return records_of(model.outputs_for(std::vector<Shape>(shapes.begin(), shapes.end()), signature), port_record);
}

void translate(const std::exception_ptr& exception, void* error_class) {
  try {
    std::rethrow_exception(exception);
  } catch (const Cancelled& error) {
    // A signal handler has set its own exception.
    if (!PyErr_Occurred()) PyErr_SetString(static_cast<PyObject*>(error_class), error.what());
  } catch (const Error& error) {
    PyErr_SetObject(static_cast<PyObject*>(error_class), lenient_text(error.what()).ptr());
  }
}

void define(nb::module_& module) {
  // What a daemon thread still holds at exit is no leak, and a library should not print.
  nb::set_leak_warnings(false);
  import_numpy();
  PyObject* error_class =
      PyErr_NewExceptionWithDoc("ferrule.Error", "Every failure that ferrule reports.", PyExc_RuntimeError, nullptr);
  module.attr("Error") = nb::handle(error_class);
  nb::register_exception_translator(translate, error_class);
  module.attr("version") = ferrule::version();

  module.def("load", load, "path"_a, "content"_a.none(), "backends"_a.none(), "states"_a, "custom_ops"_a, "fast"_a,
             "threads"_a, "outputs"_a, "plugins"_a, "settings"_a, "map_files"_a.none(), "limits"_a,
             "shapes"_a = nb::list(), "free_inputs"_a = false);
  nb::class_<StopFlag>(module, "StopFlag")
      .def(nb::init<>())
      .def_prop_rw(
          "is_set", [](const StopFlag& self) { return self.is_set.load(); },
          [](StopFlag& self, bool is_set) { self.is_set = is_set; });
  nb::class_<Model>(module, "Model")
      .def("inputs",
           [](const Model& self, std::string_view name) { return records_of(self.inputs(name), port_record); })
      .def("outputs",
           [](const Model& self, std::string_view name) { return records_of(self.outputs(name), port_record); })
      .def("optional_inputs", [](const Model& self) { return records_of(self.optional_inputs(), port_record); })
      .def("fingerprint", &Model::fingerprint)
      .def("nodes", [](const Model& self) { return records_of(self.nodes(), node_record); })
      .def("weights", [](const Model& self) { return records_of(weights_of(self), port_record); })
      .def("signatures", &Model::signatures)
      .def("metadata", [](const Model& self) { return dict_of(self.metadata()); })
      .def("info", info_record)
      .def("outputs_for", outputs_for)
      .def("content", [](const Model& self) { return nb::bytes(self.bytes().data(), self.bytes().size()); })
      .def("weight_bytes", &Model::weight_bytes);

  nb::class_<SharedSession>(module, "Session")
      .def(nb::init<const Model&, int>())
      .def("run", &SharedSession::run, "inputs"_a, "signature"_a = "",
           "Takes a dict of inputs, a list in the model's order, or a model's one input. Returns new arrays, by name.")
      .def("_run_in_order", &SharedSession::run_in_order, "inputs"_a, "stop"_a.none())
      .def("prepare", &SharedSession::prepare, "shapes"_a, "signature"_a = "",
           "Plans for these input shapes, which a run otherwise does on meeting them.")
      .def("state", &SharedSession::state, "A copy of each tensor that lasts from run to run, by name.")
      .def("set_state", &SharedSession::set_state, "name"_a, "value"_a)
      .def("reset_state", &SharedSession::reset_state)
      .def_prop_ro("arena_bytes", &SharedSession::arena_bytes, "The working memory so far.")
      .def("_profile", [](SharedSession& self, nb::handle inputs, std::string_view signature) {
        return records_of(self.profile(inputs, signature), step_record);
      });
  define_training(module);
  define_quantize(module);
  define_language(module);
  define_vision(module);
}

}  // namespace
}  // namespace ferrule::python

NB_MODULE(_core, module) { ferrule::python::define(module); }
