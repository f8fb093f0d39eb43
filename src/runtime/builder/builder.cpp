#include "ferrule/builder.h"

#include <algorithm>
#include <atomic>

#include "runtime/compile/ports.h"
#include "runtime/model/graph_model.h"
#include "runtime/model/model_impl.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

void check_type(const ElementType& type, const Dims& shape) {
  if (!type.quantization()) return;
  Shape sizes = sizes_or_free(shape);
  std::replace(sizes.begin(), sizes.end(), Axis::kFree, int64_t{1});
  check_quantization(type, sizes);
}

/// Fails as adding the node would, and also if `types` cannot stand for the default types of its outputs.
void check_node(const Op& op, const Values& inputs, std::span<const ElementType> types) {
  const std::vector<const TensorInfo*> operands(inputs.begin(), inputs.end());
  std::vector<TensorInfo> outputs;
  Inference inference(operands, outputs);
  infer(op, inference);
  require(types.size() <= outputs.size(), "it has ", outputs.size(), " outputs, not ", types.size());
  for (size_t k = 0; k < types.size(); ++k) {
    require(types[k] == outputs[k].type || (is_real(types[k]) && is_real(outputs[k].type)), "output ", k, " is ",
            outputs[k].type, ", not ", types[k]);
    check_type(types[k], outputs[k].shape);
  }
}

uint64_t next_identity() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

}  // namespace

class [[gnu::visibility("hidden")]] Builder::Impl {
 public:
  size_t keep(ferrule::Value * value) {
    values.push_back(value);
    return values.size() - 1;
  }

  /// Null for the default Value.
  ferrule::Value* find(uint64_t builder, size_t index) const {
    require(builder == 0 || builder == identity, "a value belongs to another builder");
    return builder ? values[index] : nullptr;
  }

  /// Does the work of a call. A lack of memory may leave the graph half edited, and so ends the builder's use.
  template <class Action>
  auto edit(std::string_view subject, Action action) {
    return public_call(subject, [&] {
      require_whole();
      try {
        return action();
      } catch (const std::bad_alloc&) {
        is_torn = true;
        throw;
      }
    });
  }

  void require_whole() const { require(!is_torn, "the builder ran out of memory earlier, and cannot go on"); }

  bool is_torn = false;
  const uint64_t identity = next_identity();
  Graph graph;
  Values values;
  Signature signature;
};

Builder::Builder() : impl_(std::make_unique<Impl>()) {}
Builder::Builder(Builder&& other) noexcept = default;
Builder& Builder::operator=(Builder&& other) noexcept = default;
Builder::~Builder() = default;

Builder::Value Builder::value_at(size_t index) const {
  Value value;
  value.builder_ = impl_->identity;
  value.index_ = index;
  value.type_ = impl_->values[index]->type;
  value.shape_ = sizes_or_free(impl_->values[index]->shape);
  return value;
}

Builder::Value Builder::input(const std::string& name, const ElementType& type, const Shape& shape) {
  return impl_->edit("", [&] {
    require(!find_port(impl_->signature.inputs, name), "there is an input '", name, "' already");
    require(std::all_of(shape.begin(), shape.end(), [](int64_t size) { return size >= Axis::kFree; }), "input '", name,
            "' has a negative size in ", shape);
    const Dims dims = numbers_or_symbols(shape);
    check_type(type, dims);
    const size_t index = impl_->keep(impl_->graph.add_input(name, {type, dims}));
    impl_->signature.inputs.push_back({name, type, axes_of(dims)});
    return value_at(index);
  });
}

Builder::Value Builder::constant(const Tensor& tensor, const std::string& name) {
  return impl_->edit("", [&] {
    require(tensor && (tensor.storage() || tensor.size() == 0), "a constant has no memory");
    check_type(tensor.type(), Dims(tensor.shape()));
    return value_at(impl_->keep(impl_->graph.constant(tensor.clone(), name)));
  });
}

Builder::Value Builder::integers(ListView<int64_t> numbers) {
  return constant(tensor_of_integers(DataType::Int64, {std::ssize(numbers)}, {numbers.begin(), numbers.end()}));
}

Builder::Value Builder::add(const Op& op, ListView<Value> inputs) { return add_node(op, inputs).front(); }

Builder::Value Builder::add(const Op& op, ListView<Value> inputs, const ElementType& type) {
  return add_node(op, inputs, {type}).front();
}

std::vector<Builder::Value> Builder::add_node(const Op& op, ListView<Value> inputs, ListView<ElementType> types) {
  return impl_->edit(op.name(), [&] {
    Values operands;
    for (const Value& input : inputs) operands.push_back(impl_->find(input.builder_, input.index_));
    check_node(op, operands, types);
    impl_->graph.name_next_nodes(text(op.name(), "_", impl_->graph.node_count()));
    const Node* node = impl_->graph.add_node(op, std::move(operands), types);
    std::vector<Value> outputs;
    for (ferrule::Value* output : node->outputs) outputs.push_back(value_at(impl_->keep(output)));
    return outputs;
  });
}

void Builder::output(const std::string& name, const Value& value) {
  impl_->edit("", [&] {
    ferrule::Value* result = impl_->find(value.builder_, value.index_);
    require(result != nullptr, "output '", name, "' is given no value");
    require(!find_port(impl_->signature.outputs, name), "there is an output '", name, "' already");
    impl_->graph.add_output(result);
    impl_->signature.outputs.push_back({name, result->type, axes_of(result->shape)});
  });
}

Model Builder::build(const LoadOptions& options) const {
  impl_->require_whole();
  require(!impl_->signature.outputs.empty(), "the graph has no outputs");
  return public_call(options.origin, [&] { return model_of(impl_->graph, impl_->signature, {}, options); });
}

}  // namespace ferrule
