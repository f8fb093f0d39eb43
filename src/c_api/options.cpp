#include <algorithm>
#include <array>

#include "c_api/handles.h"

using namespace ferrule;
using namespace ferrule::c_api;

namespace {

/// Lets a run pass its handles on the stack.
constexpr size_t kMaxOperands = 64;

const ferrule_attributes* handle_of(const Attributes& attributes) {
  return reinterpret_cast<const ferrule_attributes*>(&attributes);
}

const Attribute* find_attribute(const ferrule_attributes* handle, std::string_view name) {
  const auto& attributes = *reinterpret_cast<const Attributes*>(handle);
  const auto found = attributes.find(name);
  return found == attributes.end() ? nullptr : &found->second;
}

template <class Number>
size_t copy_numbers(const Attribute* attribute, double* numbers, size_t capacity) {
  std::span<const Number> source;
  if (const auto* one = std::get_if<Number>(attribute)) source = {one, 1};
  if (const auto* many = std::get_if<std::vector<Number>>(attribute)) source = *many;
  std::copy_n(source.begin(), std::min(source.size(), capacity), numbers);
  return source.size();
}

struct Callbacks {
  size_t output_count;
  ferrule_infer_function infer;
  ferrule_run_function run;
  void* user;
};

std::vector<TensorSpec> call_infer(const Callbacks& op, std::span<const TensorSpec> inputs,
                                   const Attributes& attributes) {
  require(inputs.size() + op.output_count <= kMaxOperands, "an operator in C has at most ", kMaxOperands, " operands");
  std::vector<ferrule_spec> specs;
  for (const auto& [type, shape] : inputs) specs.push_back(spec_of(type.data_type(), shape));
  std::vector<ferrule_spec> results(op.output_count);
  if (const char* why = op.infer(op.user, handle_of(attributes), specs.data(), specs.size(), results.data())) fail(why);
  std::vector<TensorSpec> outputs(results.size());
  std::transform(results.begin(), results.end(), outputs.begin(), checked_spec);
  return outputs;
}

void call_run(const Callbacks& op, std::span<const Tensor> inputs, std::span<const Tensor> outputs,
              const Attributes& attributes) {
  std::array<const ferrule_tensor*, kMaxOperands> handles;
  const auto handle_or_null = [](const Tensor& tensor) { return wrap(tensor ? &tensor : nullptr); };
  auto* results = std::transform(inputs.begin(), inputs.end(), handles.data(), handle_or_null);
  std::transform(outputs.begin(), outputs.end(), results, handle_or_null);
  if (const char* why = op.run(op.user, handle_of(attributes), handles.data(), inputs.size(), results)) fail(why);
}

}  // namespace

ferrule_status ferrule_options_new(ferrule_options** options) {
  return guarded([&] {
    *present(options, "options") = nullptr;
    *options = new ferrule_options;
  });
}

void ferrule_options_free(ferrule_options* options) { delete options; }

ferrule_status ferrule_options_set_backends(ferrule_options* options, const char* const* names, size_t count) {
  return guarded([&] {
    std::vector<std::string> backends;
    for (size_t k = 0; k < count; ++k) backends.emplace_back(present(present(names, "names")[k], "names"));
    present(options, "options")->options.backends = std::move(backends);
  });
}

ferrule_status ferrule_options_add_plugin_folder(ferrule_options* options, const char* folder) {
  return guarded([&] { present(options, "options")->options.plugin_folders.emplace_back(present(folder, "folder")); });
}

ferrule_status ferrule_options_set_backend_option(ferrule_options* options, const char* backend, const char* name,
                                                  const char* value) {
  return guarded([&] {
    BackendOptions& own = present(options, "options")->options.backend_options[present(backend, "backend")];
    own.settings[present(name, "name")] = present(value, "value");
  });
}

ferrule_status ferrule_options_set_fast_precision(ferrule_options* options, int fast) {
  return guarded([&] { present(options, "options")->options.precision = fast ? Precision::Fast : Precision::Exact; });
}

ferrule_status ferrule_options_set_threads(ferrule_options* options, int threads) {
  return guarded([&] { present(options, "options")->options.threads = threads; });
}

ferrule_status ferrule_options_add_input(ferrule_options* options, const char* name) {
  return guarded([&] { present(options, "options")->options.inputs.emplace_back(present(name, "name")); });
}

ferrule_status ferrule_options_set_shape(ferrule_options* options, const char* name, const int64_t* sizes,
                                         size_t rank) {
  return guarded([&] {
    if (rank > 0) present(sizes, "sizes");
    present(options, "options")->options.shapes[present(name, "name")].assign(sizes, sizes + rank);
  });
}

ferrule_status ferrule_options_set_map_files(ferrule_options* options, int map) {
  return guarded([&] { present(options, "options")->options.map_files = map != 0; });
}

ferrule_status ferrule_options_add_state(ferrule_options* options, const char* output, const char* input) {
  return guarded([&] {
    present(options, "options")->options.states.push_back({present(output, "output"), present(input, "input")});
  });
}

ferrule_status ferrule_options_add_output(ferrule_options* options, const char* name) {
  return guarded([&] { present(options, "options")->options.outputs.emplace_back(present(name, "name")); });
}

ferrule_status ferrule_options_set_limit(ferrule_options* options, const char* name, uint64_t value) {
  return guarded([&] { present(options, "options")->options.limits.set(present(name, "name"), value); });
}

ferrule_status ferrule_options_add_custom_op(ferrule_options* options, const char* name, size_t output_count,
                                             ferrule_infer_function infer, ferrule_run_function run, void* user) {
  return guarded([&] {
    require(output_count <= kMaxOperands, "an operator in C has at most ", kMaxOperands, " operands");
    const Callbacks op{output_count, present(infer, "infer"), present(run, "run"), user};
    present(options, "options")
        ->options.custom_ops.push_back(
            {present(name, "name"), std::bind_front(call_infer, op), std::bind_front(call_run, op)});
  });
}

size_t ferrule_attribute_numbers(const ferrule_attributes* attributes, const char* name, double* numbers,
                                 size_t capacity) {
  const Attribute* attribute = find_attribute(attributes, name);
  return copy_numbers<int64_t>(attribute, numbers, capacity) + copy_numbers<double>(attribute, numbers, capacity);
}

const char* ferrule_attribute_string(const ferrule_attributes* attributes, const char* name, size_t* size) {
  const auto* text = std::get_if<std::string>(find_attribute(attributes, name));
  return text ? with_size(*text, size) : nullptr;
}
