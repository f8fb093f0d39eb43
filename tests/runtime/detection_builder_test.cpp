#include "ferrule/detection.h"
#include "ferrule/ops.h"
#include "ferrule/session.h"
#include "ops/outcomes.h"

namespace ferrule::testing {
namespace {

const ElementType kEighths(DataType::UInt16, 0.125F, 0);

TEST(DetectionBuilder, AnSsdHeadTakesAnyBatch) {
  Builder builder;
  const auto deltas = builder.input("deltas", DataType::Float32, {Axis::kFree, 1, 2, 4});
  const auto scores = builder.input("scores", DataType::Float32, {Axis::kFree, 2, 2});
  const auto priors = builder.constant(prior_boxes({.min_sizes = {4}}, {1, 2}, {8, 16}));
  const auto found = detection_output(builder, deltas, scores, priors, {{.total = 1, .per_class = 2}});
  builder.output("boxes", found.boxes);
  builder.output("scores", found.scores);
  EXPECT_TRUE(
      matches(Session(builder.build())
                  .run({filled(DataType::Float32, {2, 1, 2, 4}, 0), floats({2, 2, 2}, {9, 9, 1, 2, 9, 9, 4, 3})}),
              {floats({2, 1, 4}, {0.625, 0.25, 0.875, 0.75, 0.125, 0.25, 0.375, 0.75}), floats({2, 1}, {2, 4})}));
}

TEST(DetectionBuilder, ChainsTheStagesOfFasterRcnnOnSixteenBitBoxes) {
  Builder builder;
  const auto scores = builder.input("scores", DataType::Float32, {1, 2, 1});
  const auto constant = [&](const Shape& shape, const Reals& values) {
    return builder.constant(floats(shape, values));
  };
  const auto proposed =
      generate_proposals(builder, scores, constant({1, 2, 4}, Reals(8)), constant({1, 4}, {0, 0, 7, 7}),
                         {.transform = {32, 32}, .stride = 8, .min_size = 4, .total = 2}, kEighths);
  const auto moved = transform_boxes(builder, builder.add(Squeeze{{0}}, {proposed.boxes}),
                                     constant({2, 4}, {0.25, 0, 0, 0, 0, 0.5, 0, 0}), {32, 32});
  const auto kept = select_detections(builder, builder.add(Unsqueeze{{0, 1}}, {moved}),
                                      builder.add(Unsqueeze{{0}}, {proposed.scores}), {.total = 2, .per_class = 2});
  builder.output("boxes", kept.boxes);
  EXPECT_TRUE(matches(Session(builder.build()).run({floats({1, 2, 1}, {1, 2})}),
                      {tensor_of_reals(kEighths, {1, 2, 4}, {10, 0, 17, 7, 0, 4, 7, 11})}));
}

TEST(DetectionBuilder, RefusesWhatIsNotBoxes) {
  Builder builder;
  const auto x = builder.input("x", DataType::Float32, {1, 1, 3, 5});
  const auto scores = builder.input("scores", DataType::Float32, {1, 1, 3});
  EXPECT_TRUE(refuses([&] { select_detections(builder, x, scores, {.total = 1, .per_class = 1}); }, "the boxes"));
}

}  // namespace
}  // namespace ferrule::testing
