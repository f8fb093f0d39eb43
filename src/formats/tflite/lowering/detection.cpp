#include "ferrule/ops/suppression.h"
#include "formats/ssd_head.h"
#include "formats/tflite/file/flex_map.h"
#include "formats/tflite/lowering.h"

namespace ferrule::tflite {
namespace {

/// Version 5 adds soft suppression, and the scores as an output.
template <int Version>
void lower_non_max_suppression(Lowering& op) {
  enum { kBoxes, kScores, kMostKept, kOverlap, kLeastScore, kSigma };
  const Values others{op.term(kScores).with_rank(3), op.sizes_input(kMostKept), op.input(kLeastScore),
                      op.input(kOverlap), Version == 5 ? op.input(kSigma) : nullptr};
  const Term kept = op.term(kBoxes).with_rank(4).then(NonMaxSuppression{.drops_equal_overlap = true}, others);
  const Term found = kept.binary(BinaryKind::NotEqual, -1.0);
  const auto zero_padded = [&](Term row) { return found.select(row, row.scalar(0)).squeeze({0, 1}); };
  op.set_output(zero_padded(kept));
  if (Version == 5) op.set_output(zero_padded(kept.sibling(1)), 1);
  op.set_output(found.cast(DataType::Int32).reduce(ReduceKind::Sum, {2}).squeeze({0, 1, 2}), Version == 5 ? 2 : 1);
}

void lower_detection_post_process(Lowering& op) {
  const FlexMap options(op.record.custom_options);
  const SsdHead head{
      .classes = options.integer("num_classes"),
      .labels_per_box = options.integer("max_classes_per_detection"),
      .most_boxes = options.integer("max_detections"),
      .most_per_class = options.integer("detections_per_class", 100),
      .score_threshold = static_cast<float>(options.real("nms_score_threshold")),
      .overlap_threshold = static_cast<float>(options.real("nms_iou_threshold")),
      .suppresses_by_class = options.integer("use_regular_nms", 0) != 0,
      .scales = {options.real("y_scale"), options.real("x_scale"), options.real("h_scale"), options.real("w_scale")}};
  const std::array<Term, 4> results = ssd_detections(op.real_input(0), op.term(1), op.term(2), head);
  for (size_t k = 0; k < results.size(); ++k) op.set_output(results[k], k);
}

constexpr OperatorRule kRules[] = {
    {"NON_MAX_SUPPRESSION_V4", lower_non_max_suppression<4>},
    {"NON_MAX_SUPPRESSION_V5", lower_non_max_suppression<5>},
    {"TFLite_Detection_PostProcess", lower_detection_post_process, "the rows past the count are zero"},
};

}  // namespace

OperatorRules detection_rules() { return kRules; }

}  // namespace ferrule::tflite
