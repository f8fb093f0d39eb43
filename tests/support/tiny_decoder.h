#pragma once

#include "ferrule/ops/attention.h"
#include "formats/model_file.h"
#include "ops/term.h"
#include "support/graphs.h"

namespace ferrule::testing {

/// One layer with one head, whose cache is joined to its new rows, or else is updated as GroupQueryAttention does.
class TinyDecoder final : public ModelFile {
 public:
  using enum DataType;

  explicit TinyDecoder(bool joins) : joins_(joins) {
    const std::vector<Axis> rows(2);
    const std::vector<Axis> cache{{}, {1}, {}, {4}};
    signatures_ = {{"",
                    {{"input_ids", Int64, rows},
                     {"attention_mask", Int64, rows},
                     {"past_key", Float32, cache},
                     {"past_value", Float32, cache}},
                    {{"logits"}, {"present_key"}, {"present_value"}}}};
  }

  const std::vector<Signature>& signatures() const override { return signatures_; }

  Graph import(size_t /*signature*/, std::span<const TensorInfo> infos) const override {
    Graph graph;
    Random random(0);
    std::vector<Term> inputs;
    for (const TensorInfo& info : infos) inputs.emplace_back(graph, graph.add_input("", info));
    const auto weights = [&](const Shape& shape) {
      return Term(graph, graph.constant(random_tensor(random, Float32, shape)));
    };
    const Term x = weights({9, 4}).gather(0, inputs[0]).unsqueeze({1});
    const Term length = inputs[1].reduce(ReduceKind::Sum, {1}).squeeze({1});
    const auto present = [&](Term past) {
      return joins_ ? past.concat(2, {x}) : past.then(UpdateCache{}, {x, length - x.size(2), inputs[1].size(1)});
    };
    const Term keys = present(inputs[2]);
    const Term values = present(inputs[3]);
    const Term y = x.then(Attention{.causal = true}, {keys, values, nullptr, nullptr, joins_ ? Term() : length});
    graph.set_outputs({y.squeeze({1}).matmul(weights({4, 9})), keys, values});
    return graph;
  }

 private:
  bool joins_;
  std::vector<Signature> signatures_;
};

}  // namespace ferrule::testing
