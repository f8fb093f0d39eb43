#pragma once

#include <vector>

#include "ferrule/frame.h"
#include "ferrule/session.h"

// From a picture to the objects in it, or to the class of each of its pixels. docs/cli.md lists the kinds of detector.
namespace ferrule {

/// In pixels, from the top left corner of a picture.
struct BoundingBox {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;

  double width() const { return right - left; }
  double height() const { return bottom - top; }
};

/// How a model's input shows a picture, which is what maps the results back.
struct Framing {
  int64_t picture_width = 0;
  int64_t picture_height = 0;
  int64_t input_width = 0;
  int64_t input_height = 0;
  bool channels_first = false;
  /// The part of the picture that the input shows. A letterbox reaches beyond the picture.
  BoundingBox window;
};

/// For an input that `convert_frame` has filled.
FERRULE_API Framing framing_of(const Frame& frame, const Tensor& input, const Placement& placement);

/// What a model's outputs show of its classes.
struct ClassCount {
  size_t count = 0;
  /// Otherwise the outputs hold class numbers, and there may be more classes than those.
  bool is_exact = true;
  /// Whether class 0 is the background, which a list of labels may leave out.
  bool starts_with_background = false;
};

struct Detection {
  BoundingBox box;
  /// Of the class.
  size_t index = 0;
  float score = 0;
};

struct FoundObjects {
  /// Best first.
  std::vector<Detection> found;
  ClassCount classes;
};

struct DetectionOptions {
  /// The score that a detection must exceed.
  float threshold = 0.5F;
  /// Of two boxes of a class whose intersection over union exceeds this, only the better is kept.
  float overlap = 0.45F;
};

struct Mask {
  /// The class of each pixel of the picture, as uint8 [height, width].
  Tensor pixels;
  ClassCount classes;
};

/// Tells from a model's outputs which of the usual kinds of detector it is, and decodes them. Throws if it is none.
FERRULE_API FoundObjects find_objects(ListView<Tensor> outputs, const Framing& framing,
                                      const DetectionOptions& options = {});
/// From the first output that is a map with the input's proportions: of each class's score, of one score that is held
/// against `threshold`, or of classes.
FERRULE_API Mask find_mask(ListView<Tensor> outputs, const Framing& framing, float threshold = 0.5F);

// The whole way, for a model whose one input is a picture. A free height or width is the frame's own.
FERRULE_API FoundObjects detect(Session& session, const Frame& frame, const FrameOptions& conversion = {},
                                const DetectionOptions& options = {});
FERRULE_API Mask segment(Session& session, const Frame& frame, const FrameOptions& conversion = {},
                         float threshold = 0.5F);

}  // namespace ferrule
