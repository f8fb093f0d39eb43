#include "passes/passes.h"

#include "ops/control_flow.h"
#include "passes/rules.h"

namespace ferrule::passes {
namespace {

/// A round may free a Transpose to cross a reshape into the next region. The limit keeps the passes linear.
constexpr int kMaxLayoutRounds = 4;

/// Applies `rules`, together with those that clear up after any rewrite.
void apply(Graph& graph, std::initializer_list<Rule> rules) {
  // Quantisation goes into the types before constants fold, or weights would become floats.
  std::vector<Rule> all{move_quantization_into_type,
                        fold_constants,
                        skip_no_op,
                        join_conversions,
                        simplify_reshape,
                        join_transposes,
                        measure_earlier};
  all.insert(all.end(), rules);
  if (sweep(graph, all)) eliminate_common_subexpressions(graph);
}

void remove_transposes(Graph& graph) {
  for (int round = 0;; ++round) {
    apply(graph, {sink_transpose_past_elementwise, sink_transpose_past_reshape, join_transposes_across_reshape});
    if (round == kMaxLayoutRounds || !choose_layouts(graph)) break;
    eliminate_common_subexpressions(graph);  // Each reader of a region's input has made its own Transpose.
  }
  apply(graph, {transpose_as_reshape});
}

void run_passes(Graph& graph) {
  widen_half_floats(graph);
  eliminate_common_subexpressions(graph);
  apply(graph,
        {simplify_binary, gather_as_slice, scatter_as_concat, slice_one_part, tile_as_expand, multiply_rows_in_place});
  share_sizes(graph);
  // Patterns are matched while they still look as the exporter wrote them.
  apply(graph, {recognize_gated_activation, recognize_hard_sigmoid, recognize_prelu, recognize_norm, fold_into_norm,
                recognize_softmax, recognize_rotary, sink_dequantization, quantize_operator, recognize_scaled_sums});
  apply(graph, {recognize_attention, share_repeated_heads});
  remove_transposes(graph);
  // A product with a bias or a batch norm after it can be quantised only once those are folded in.
  apply(graph, {read_narrow_weights, fold_padding, global_pool_as_reduce, hoist_to_product, fold_into_product,
                sink_dequantization, quantize_operator});
  // Some exporters hide the repetition of the keys behind Transposes, which have cancelled by now.
  apply(graph, {fold_widened_constants, multiply_as_integers, one_hot_product_as_gather, share_repeated_heads});
}

}  // namespace
}  // namespace ferrule::passes

namespace ferrule {

void canonicalize(Graph& graph) {
  graph.tidy();
  for (const Node* node : graph.nodes()) {
    for (Graph* body : bodies_of(*node)) {
      body->is_body = true;
      canonicalize(*body);
    }
  }
  passes::run_passes(graph);
}

}  // namespace ferrule
