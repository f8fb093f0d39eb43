#include "base/fail.h"
#include "ferrule/vision.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

struct Seen {
  std::vector<Tensor> outputs;
  Framing framing;
};

Seen run_on(Session& session, const Frame& frame, const FrameOptions& conversion) {
  const std::vector<Port>& ports = session.model().inputs();
  require(ports.size() == 1 && ports[0].shape && ports[0].shape->size() >= 3,
          "the model must have one input, for a picture");
  Shape shape;
  for (const Axis& axis : *ports[0].shape) shape.push_back(axis.size);
  const size_t height = shape.size() - (shape.back() == 3 ? 3 : 2);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == Axis::kFree) shape[axis] = axis == height ? frame.height : axis == height + 1 ? frame.width : 1;
  }
  const Tensor input(ports[0].type, shape);
  const Framing framing = framing_of(frame, input, convert_frame(frame, input, conversion));
  return {session.run({input}), framing};
}

}  // namespace

Framing framing_of(const Frame& frame, const Tensor& input, const Placement& placement) {
  require(input.rank() >= 3 && placement.width > 0 && placement.height > 0, "the input does not hold a frame");
  const bool channels_first = input.shape().back() != 3;
  const int64_t* sides = input.shape().end() - (channels_first ? 2 : 3);
  const auto x = [&](int64_t at) { return static_cast<double>((at - placement.left) * frame.width) / placement.width; };
  const auto y = [&](int64_t at) {
    return static_cast<double>((at - placement.top) * frame.height) / placement.height;
  };
  return {frame.width, frame.height, sides[1], sides[0], channels_first, {x(0), y(0), x(sides[1]), y(sides[0])}};
}

FoundObjects detect(Session& session, const Frame& frame, const FrameOptions& conversion,
                    const DetectionOptions& options) {
  const Seen seen = run_on(session, frame, conversion);
  return find_objects(seen.outputs, seen.framing, options);
}

Mask segment(Session& session, const Frame& frame, const FrameOptions& conversion, float threshold) {
  const Seen seen = run_on(session, frame, conversion);
  return find_mask(seen.outputs, seen.framing, threshold);
}

}  // namespace ferrule
