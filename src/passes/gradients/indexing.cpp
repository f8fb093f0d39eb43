// Gathering and scattering are each other's gradients.

#include "base/fail.h"
#include "ferrule/ops/selection.h"
#include "ops/definitions.h"
#include "passes/gradients/backward.h"

namespace ferrule::gradients {
namespace {

void gather(Backward& back) {
  const Gather& op = back.op<Gather>();
  if (op.batch_axes > 0) return back.differentiate([&](auto in) { return spell_out(op, in[0], in[1]); });
  back.give(0, [&] { return add_rows(back.input(0).sizes(), op.axis, back.input(1), back.dy); });
}

void add_elements(Backward& back, int64_t axis, Term indices) {
  back.give(0, [&] {
    return zeros_like(back.input(0)).then(ScatterElements{axis, ScatterMode::Add}, {indices, back.dy});
  });
}

void gather_elements(Backward& back) { add_elements(back, back.op<GatherElements>().axis, back.input(1)); }
void top_k(Backward& back) { add_elements(back, back.op<TopK>().axis, back.y.sibling(1)); }

void gather_nd(Backward& back) {
  // A ScatterNd has no batch axes, so the positions along those join the indices.
  Term indices = back.input(1).cast(DataType::Int64);
  const Term one_each = sizes_with(indices, indices.axis(-1), indices.ints({1}));
  for (int64_t axis = back.op<GatherNd>().batch_axes; axis-- > 0;) {
    indices =
        indices.size(axis).range().with_trailing_axes(indices.rank() - axis).expand(one_each).concat(-1, {indices});
  }
  back.give(0, [&] { return zeros_like(back.input(0)).then(ScatterNd{ScatterMode::Add}, {indices, back.dy}); });
}

void scatter(Backward& back, ScatterMode mode, const Op& read) {
  require(mode == ScatterMode::Replace || mode == ScatterMode::Add, "it has no gradient in mode ", mode);
  const Term indices = back.input(1);
  back.give(0, [&] {
    return mode == ScatterMode::Add ? back.dy : back.dy.then(back.node.op, {indices, zeros_like(back.input(2))});
  });
  back.give(2, [&] { return back.dy.then(read, {indices}); });
}

void scatter_elements(Backward& back) {
  const ScatterElements& op = back.op<ScatterElements>();
  scatter(back, op.mode, GatherElements{op.axis});
}

void scatter_nd(Backward& back) { scatter(back, back.op<ScatterNd>().mode, GatherNd{}); }

constexpr Rule kRules[] = {
    {"Gather", gather},        {"GatherElements", gather_elements},   {"GatherNd", gather_nd},
    {"ScatterNd", scatter_nd}, {"ScatterElements", scatter_elements}, {"TopK", top_k},
};

}  // namespace

Rules indexing_rules() { return kRules; }

}  // namespace ferrule::gradients
