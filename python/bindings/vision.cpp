#include "vision.h"

#include <nanobind/stl/array.h>

#include "ferrule/vision.h"
#include "gil.h"
#include "records.h"

namespace ferrule::python {
namespace {

/// The package has checked that the planes are uint8 arrays with dense rows, and that `input` may be written to.
nb::tuple convert(int format, int matrix, nb::object pixels, nb::object chroma, nb::object input, nb::handle type,
                  int fit, bool bgr, const std::array<float, 3>& mean, const std::array<float, 3>& deviation,
                  uint8_t padding) {
  const Tensor first = to_tensor(pixels, DataType::UInt8, "pixels");
  const Tensor second = to_tensor(chroma, DataType::UInt8, "chroma");
  const Frame frame{static_cast<PixelFormat>(format),
                    static_cast<int32_t>(first.shape()[1]),
                    static_cast<int32_t>(first.shape()[0]),
                    first.data<uint8_t>(),
                    first.strides()[0],
                    second.data<uint8_t>(),
                    second.strides()[0],
                    static_cast<YuvMatrix>(matrix)};
  const ElementType element_type = type_from(type);
  const Tensor target = to_tensor(input, element_type.data_type(), "input").reinterpret(element_type);
  const Placement place = [&] {
    const GilReleased released;
    return convert_frame(frame, target, {static_cast<Fit>(fit), bgr, mean, deviation, padding});
  }();
  return nb::make_tuple(place.left, place.top, place.width, place.height, framing_of(frame, target, place));
}

/// `arrays` are float32, or integers that stand for themselves.
template <class Decode>
auto decode(const nb::list& arrays, Decode decode_tensors) {
  std::vector<nb::object> kept;
  std::vector<Tensor> outputs;
  for (const nb::handle array : arrays)
    outputs.push_back(to_tensor(kept.emplace_back(nb::borrow(array)), DataType::Float32, "output"));
  const GilReleased released;
  return decode_tensors(outputs);
}

nb::list objects_in(const nb::list& arrays, const Framing& framing, float threshold, float overlap) {
  const FoundObjects objects = decode(arrays, [&](const auto& outputs) {
    return find_objects(outputs, framing, {threshold, overlap});
  });
  nb::list records;
  for (const auto& [box, index, score] : objects.found) {
    records.append(nb::make_tuple(nb::make_tuple(box.left, box.top, box.right, box.bottom), index, score));
  }
  return records;
}

nb::object mask_in(const nb::list& arrays, const Framing& framing, float threshold) {
  return to_array(decode(arrays, [&](const auto& outputs) { return find_mask(outputs, framing, threshold); }).pixels);
}

}  // namespace

void define_vision(nb::module_& module) {
  const nb::class_<Framing> framing(module, "Framing");
  module.def("convert_frame", convert);
  module.def("find_objects", objects_in);
  module.def("find_mask", mask_in);
}

}  // namespace ferrule::python
