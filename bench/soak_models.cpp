#include "soak_models.h"

#include <algorithm>
#include <random>

#include "ferrule/builder.h"
#include "ferrule/ops.h"
#include "ferrule/save.h"

namespace soak {
namespace {

using namespace ferrule;
using Value = Builder::Value;

constexpr DataType kFloat = DataType::Float32;
constexpr int64_t kFree = Axis::kFree;
constexpr int64_t kShapes = 24;

/// A builder that makes up the weights and the inputs.
class Maker : public Builder {
 public:
  Tensor noise(const Shape& shape, float bound, const ElementType& type = kFloat) {
    const Tensor reals(kFloat, shape);
    std::generate_n(reals.data<float>(), reals.size(),
                    [&] { return std::uniform_real_distribution(-bound, bound)(random_); });
    Tensor tensor(type, shape);
    copy(reals, tensor);
    return tensor;
  }
  Value weights(const Shape& shape, const ElementType& type = kFloat) { return constant(noise(shape, 0.25F, type)); }

  /// `shape_for` takes a size from 1 to kShapes.
  Subject finish(const std::string& path, Shape (*shape_for)(int64_t), const std::vector<StateTie>& states = {}) {
    save_onnx(build(), path);
    Session reference(build({.backends = {"reference"}, .states = states}));
    Subject subject{path, states};
    for (int64_t size = 1; size <= kShapes; ++size) {
      const Tensor input = noise(shape_for(size), 1);
      subject.cases.push_back({input, results_of(reference, input)});
    }
    return subject;
  }

 private:
  std::mt19937 random_;
};

Subject convolutions(const std::string& path) {
  Maker net;
  const Window same{.padding = Padding::SameUpper};
  Value x = net.input("x", kFloat, {1, kFree, kFree, 3});
  x = net.add(kRelu, {net.add(Conv{same}, {x, net.weights({16, 3, 3, 3}), net.weights({16})})});
  const Value depthwise = net.add(kRelu, {net.add(Conv{same, 16}, {x, net.weights({16, 3, 3, 1})})});
  x = net.add(Binary{BinaryKind::Add}, {x, net.add(Conv{}, {depthwise, net.weights({16, 1, 1, 16})})});
  net.output("y", net.add(Pool{PoolKind::Max, {2, 2}, {.strides = {2, 2}}}, {x}));
  return net.finish(path, [](int64_t size) { return Shape{1, 4 + size, 8 + size / 2 * 2, 3}; });
}

Subject perceptron(const std::string& path) {
  Maker net;
  const ElementType activations(DataType::Int8, 1.0F / 64, 0);
  Value x = net.add(Cast{activations}, {net.input("x", kFloat, {kFree, 64})});
  for (int layer = 0; layer < 3; ++layer) {
    x = net.add(MatMul{}, {x, net.weights({64, 64}, {DataType::Int8, 1.0F / 512, 0})}, activations);
  }
  net.output("y", net.add(Cast{kFloat}, {x}));
  return net.finish(path, [](int64_t size) { return Shape{size, 64}; });
}

Subject attention(const std::string& path) {
  Maker net;
  const Value x = net.input("x", kFloat, {1, 2, kFree, 32});
  const auto project = [&](const Value& value) { return net.add(MatMul{}, {value, net.weights({32, 32})}); };
  const Value mixed = net.add(Attention{.scale = 0.2F}, {project(x), project(x), project(x)});
  const Value sum = net.add(Binary{BinaryKind::Add}, {x, project(net.add(Unary{UnaryKind::Gelu}, {mixed}))});
  net.output("y", net.add(Normalize{.axes = {3}, .epsilon = 1e-5F}, {sum}));
  return net.finish(path, [](int64_t size) { return Shape{1, 2, size, 32}; });
}

Subject cell(const std::string& path) {
  Maker net;
  const Value x = net.input("x", kFloat, {kFree, 1, 16});
  const Value gates = net.add(MatMul{}, {x, net.weights({16, 48})});
  const auto hidden = net.add_node(Gru{}, {gates, net.weights({16, 48}), net.input("state", kFloat, {1, 16})});
  const Value is_low = net.add(Binary{BinaryKind::Less}, {x, net.weights({1})});
  const auto found = net.add_node(NonZero{}, {is_low});
  const Value places = net.add(Slice{{0}}, {found[0], net.integers({0}), found[1]});
  net.output("y", net.add(GatherNd{}, {hidden[0], places}));
  net.output("next", hidden[1]);
  return net.finish(path, [](int64_t size) { return Shape{size, 1, 16}; }, {{"next", "state"}});
}

}  // namespace

std::vector<Subject> make_subjects(const std::string& folder) {
  return {convolutions(folder + "/convolutions.onnx"), perceptron(folder + "/perceptron.onnx"),
          attention(folder + "/attention.onnx"), cell(folder + "/cell.onnx")};
}

std::vector<Tensor> results_of(Session& session, const Tensor& input) {
  session.reset_state();
  std::vector<Tensor> results = session.run({input});
  for (const std::string& name : session.state_names()) results.push_back(session.state(name));
  return results;
}

}  // namespace soak
