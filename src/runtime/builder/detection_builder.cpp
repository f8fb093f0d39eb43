#include <unordered_map>

#include "ferrule/detection.h"
#include "ops/detection.h"

namespace ferrule {
namespace {

/// A graph to compose in, whose results are then copied to a builder. So a mistake leaves the builder as it was.
class Sketch {
 public:
  explicit Sketch(Builder& builder) : builder_(builder) {}

  /// A value of this graph that stands for the builder's.
  Value* operator[](const Builder::Value& value) {
    Value* input = graph.add_input({}, {value.type(), numbers_or_symbols(value.shape())});
    copies_[input] = value;
    return input;
  }

  Builder::Value copy(const Value* value) {
    if (!value) return {};
    if (copies_.contains(value)) return copies_[value];
    if (value->data) return copies_[value] = builder_.constant(value->data);
    const Node& node = *value->producer;
    std::vector<Builder::Value> inputs;
    for (const Value* input : node.inputs) inputs.push_back(copy(input));
    const std::vector<Builder::Value> outputs = builder_.add_node(node.op, inputs);
    for (size_t k = 0; k < outputs.size(); ++k) copies_[node.output(k)] = outputs[k];
    return copies_[value];
  }

  Detections copy(const DetectedValues& own) {
    return {copy(own.boxes), copy(own.scores), copy(own.classes), copy(own.indices), copy(own.count), copy(own.found)};
  }

  Graph graph;

 private:
  Builder& builder_;
  std::unordered_map<const Value*, Builder::Value> copies_;
};

}  // namespace

Builder::Value transform_boxes(Builder& builder, const Builder::Value& boxes, const Builder::Value& deltas,
                               const BoxTransform& transform) {
  Sketch sketch(builder);
  return sketch.copy(transform_boxes(sketch.graph, sketch[boxes], sketch[deltas], transform));
}

Detections select_detections(Builder& builder, const Builder::Value& boxes, const Builder::Value& scores,
                             const Selection& selection) {
  Sketch sketch(builder);
  return sketch.copy(select_detections(sketch.graph, sketch[boxes], sketch[scores], selection));
}

Detections detection_output(Builder& builder, const Builder::Value& deltas, const Builder::Value& scores,
                            const Builder::Value& priors, const DetectionOutput& head) {
  Sketch sketch(builder);
  return sketch.copy(detection_output(sketch.graph, sketch[deltas], sketch[scores], sketch[priors], head));
}

Detections generate_proposals(Builder& builder, const Builder::Value& scores, const Builder::Value& deltas,
                              const Builder::Value& anchors, const Proposals& proposals, const ElementType& box_type) {
  Sketch sketch(builder);
  return sketch.copy(
      generate_proposals(sketch.graph, sketch[scores], sketch[deltas], sketch[anchors], proposals, box_type));
}

}  // namespace ferrule
