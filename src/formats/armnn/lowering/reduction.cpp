#include "ferrule/ops/normalization.h"
#include "formats/armnn/lowering.h"

// Layers that look along whole axes.
namespace ferrule::armnn {
namespace {

/// No axes means all of them.
void reduce(Lowering& layer, ReduceKind kind, Ints axes, bool keeps_axes) {
  const Term x = layer.input();
  // The field is unsigned, but parsers have put negative axes in it.
  axes = axes.empty() ? iota(0, std::ssize(x->shape)) : resolve_axes(axes, x.rank());
  const Term y = layer.compute(Reduce{kind, axes}, {x});
  layer.set_output(keeps_axes ? y : y.squeeze(axes));
}

void lower_mean(Lowering& layer) {
  enum { kAxes, kKeepsAxes };
  reduce(layer, ReduceKind::Mean, layer.descriptor().integers(kAxes), layer.descriptor().flag(kKeepsAxes));
}

void lower_reduce(Lowering& layer) {
  enum { kKeepsAxes, kAxes, kOperation };
  using enum ReduceKind;
  const FlatTable descriptor = layer.descriptor();
  reduce(layer, choice(descriptor, kOperation, {Sum, Max, Mean, Min, Product}, "reduction"), descriptor.integers(kAxes),
         descriptor.flag(kKeepsAxes));
}

void lower_arg_reduce(Lowering& layer) {
  enum { kIsLargest, kAxis };
  const Term x = layer.input();
  const int64_t axis = x.axis(layer.descriptor().integer(kAxis));
  layer.set_output(x.then(ArgReduce{axis, layer.descriptor().flag(kIsLargest)}).squeeze({axis}));
}

/// The two descriptors differ in what an absent beta means.
template <bool Log>
void lower_softmax(Lowering& layer) {
  enum { kBeta, kAxis };
  const Term x = layer.input();
  const Softmax softmax{x.axis(layer.descriptor().integer(kAxis, -1)), Log,
                        layer.descriptor().get<float>(kBeta, Log ? 1 : 0)};
  layer.set_output(layer.compute(softmax, {x}));
}

constexpr LayerRule kRules[] = {
    {"Mean", lower_mean},
    {"Reduce", lower_reduce},
    {"ArgMinMax", lower_arg_reduce},
    {"Softmax", lower_softmax<false>},
    {"LogSoftmax", lower_softmax<true>},
};

}  // namespace

LayerRules reduction_rules() { return kRules; }

}  // namespace ferrule::armnn
