#include "ops/detection.h"

#include <cmath>

#include "ferrule/ops/suppression.h"
#include "graph/evaluate.h"
#include "support/graphs.h"

namespace ferrule::testing {
namespace {

const ElementType kEighths(DataType::UInt16, 0.125F, 0);

/// The first two overlap by exactly a half, and the second has its corners the other way round.
const Tensor kBoxes = floats({1, 1, 3, 4}, {0, 0, 3, 1, 4, 1, 1, 0, 8, 8, 9, 9});

Tensors suppress(const NonMaxSuppression& op, const Reals& scores, double least_score, double overlap,
                 double sigma = 0) {
  return evaluate_op(op, {kBoxes, floats({1, 1, 3}, scores), int64s({}, {3}), floats({}, {least_score}),
                          floats({}, {overlap}), floats({}, {sigma})});
}

TEST(NonMaxSuppression, DropsOnlyWhatExceedsTheOverlap) {
  EXPECT_EQ(integers(suppress({}, {1, 2, 2}, 0, 0.5)[0]), (Ints{1, 2, 0}));
  EXPECT_TRUE(
      matches(suppress({}, {1, 2, 2}, 0, 0.49), {int64s({1, 1, 3}, {1, 2, -1}), floats({1, 1, 3}, {2, 2, -INFINITY})}));
}

TEST(NonMaxSuppression, LimitsTheCandidates) {
  EXPECT_EQ(integers(suppress({}, {NAN, 2, 1}, 1, 1)[0]), (Ints{1, -1, -1}));
  EXPECT_EQ(integers(suppress({2}, {3, 2, 1}, 0, 0.1)[0]), (Ints{0, -1, -1}));
}

TEST(NonMaxSuppression, SoftSuppressionReordersByDecayedScore) {
  EXPECT_TRUE(matches(suppress({}, {5, 4, 3}, 0, 1, 0.125),
                      {int64s({1, 1, 3}, {0, 2, 1}), floats({1, 1, 3}, {5, 3, 4 * std::exp(-1)})}, 1e-6));
}

TEST(NonMaxSuppression, LinearDecayKeepsAnOverlappingBox) {
  EXPECT_EQ(reals(suppress({.linear_decay = true}, {5, 4, 3}, 0, 0.25)[1]), (Reals{5, 3, 2}));
}

TEST(NonMaxSuppression, TiesWithAThresholdGoEitherWay) {
  EXPECT_EQ(integers(suppress({.keeps_equal_score = true, .drops_equal_overlap = true}, {3, 2, 1}, 1, 0.5)[0]),
            (Ints{0, 2, -1}));
}

TEST(Detection, RanksAllClassesAndZeroesTheRest) {
  Graph graph;
  const Tensor boxes = floats({1, 2, 2, 4}, {0, 0, 2, 2, 0, 0, 2, 3, 1, 1, 2, 2, 5, 5, 6, 6});
  const DetectedValues found = select_detections(graph, graph.constant(converted(boxes, kEighths)),
                                                 graph.constant(floats({1, 2, 2}, {3, 2, 1, 4})),
                                                 {.total = 5, .per_class = 2, .overlap_threshold = 0.5});
  EXPECT_EQ(integers(fold(found.count)), Ints{3});
  EXPECT_EQ(integers(fold(found.classes)), (Ints{1, 0, 1, 0, 0}));
  EXPECT_EQ(integers(fold(found.indices)), (Ints{1, 0, 0, 0, 0}));
  EXPECT_EQ(reals(fold(found.scores)), (Reals{4, 3, 1, 0, 0}));
  EXPECT_TRUE(matches(fold(found.boxes), tensor_of_reals(kEighths, {1, 5, 4}, {5, 5, 6, 6, 0, 0, 2, 2, 1, 1,
                                                                               2, 2, 0, 0, 0, 0, 0, 0, 0, 0})));
}

TEST(Detection, TransformsAndClipsSixteenBitBoxes) {
  Graph graph;
  Value* boxes = graph.constant(tensor_of_reals(kEighths, {1, 4}, {2, 4, 11, 7}));
  Value* deltas = graph.constant(floats({1, 8}, {0, 0, 0, 0, 1.25, 0, 0, std::log(4)}));
  Value* moved =
      transform_boxes(graph, boxes, deltas, {.image_width = 12, .image_height = 20, .weights = {10, 1, 1, 1}});
  EXPECT_TRUE(matches(fold(moved), tensor_of_reals(kEighths, {1, 8}, {2, 4, 11, 7, 3.25, 0, 11, 13})));
}

TEST(Detection, ListsPriorBoxesInSsdOrder) {
  const PriorBoxes priors{.min_sizes = {20}, .max_sizes = {80}, .aspect_ratios = {1, 4}, .variances = {1, 2, 3, 4}};
  const Tensor boxes = prior_boxes(priors, {1, 2}, {100, 200});
  ASSERT_EQ(boxes.shape(), (Shape{2, 8, 4}));
  EXPECT_TRUE(matches(
      boxes.slice(0, 0, 1).slice(1, 4, 4),
      floats({1, 4, 4}, {0.7, 0.4, 0.8, 0.6, 0.65, 0.3, 0.85, 0.7, 0.65, 0.45, 0.85, 0.55, 0.725, 0.3, 0.775, 0.7}),
      1e-6));
  EXPECT_EQ(reals(boxes.slice(0, 1, 1).slice(1, 7, 1)), (Reals{1, 2, 3, 4}));
}

TEST(Detection, SsdHeadSkipsTheBackgroundAndAppliesVariances) {
  const auto best_box = [](BoxCode code) {
    Graph graph;
    Value* priors = graph.constant(prior_boxes({.min_sizes = {4}, .variances = {0.5, 1, 1, 1}}, {1, 2}, {8, 16}));
    Value* deltas = graph.constant(floats({1, 1, 2, 4}, {0, 0, 0, 0, 1, 0, 0, 0}));
    Value* scores = graph.constant(floats({1, 2, 2}, {0.875, 0.25, 0.125, 0.75}));
    const auto found = detection_output(graph, deltas, scores, priors, {{.total = 1, .per_class = 2}, 0, code});
    EXPECT_EQ(integers(fold(found.classes)), Ints{1});
    return reals(fold(found.boxes));
  };
  EXPECT_EQ(best_box(BoxCode::CenterSize), (Reals{0.75, 0.25, 1, 0.75}));
  EXPECT_EQ(best_box(BoxCode::Corner), (Reals{1.125, 0.25, 0.875, 0.75}));
  EXPECT_EQ(best_box(BoxCode::CornerSize), (Reals{0.75, 0.25, 0.875, 0.75}));
}

TEST(Detection, ProposalsDropSmallAndOverlappingBoxes) {
  Graph graph;
  Value* anchors =
      graph.constant(tensor_of_reals({DataType::Int16, 0.125F, 0}, {3, 4}, {0, 0, 7, 7, 0, 0, 7, 6, 0, 0, 2, 7}));
  Value* scores = graph.constant(floats({1, 2, 3}, {4, 3, 9, 1, 5, 8}));
  Value* deltas = graph.constant(filled(DataType::Float32, {1, 2, 12}, 0));
  const Proposals proposals{.transform = {32, 32}, .stride = 8, .min_size = 4, .total = 3};
  const DetectedValues found = generate_proposals(graph, scores, deltas, anchors, proposals, kEighths);
  EXPECT_EQ(integers(fold(found.count)), Ints{2});
  EXPECT_EQ(integers(fold(found.indices)), (Ints{4, 0, 0}));
  EXPECT_TRUE(matches(fold(found.boxes), tensor_of_reals(kEighths, {1, 3, 4}, {8, 0, 15, 6, 0, 0, 7, 7, 0, 0, 0, 0})));
}

}  // namespace
}  // namespace ferrule::testing
