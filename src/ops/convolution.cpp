#include "ops/convolution.h"

#include <algorithm>

#include "base/budget.h"
#include "graph/define_op.h"
#include "ops/product.h"

namespace ferrule {
namespace {

/// Checks what both kinds of convolution need, and returns the number of spatial axes.
size_t check_operands(const Inference& in, const Window& window, int64_t groups) {
  const TensorInfo& x = in.input(kInput);
  const TensorInfo& weights = in.input(kWeights);
  require(x.rank() >= 3 && weights.rank() == x.rank(), "cannot convolve shape ", x.shape, " with weights of shape ",
          weights.shape);
  for (const TensorInfo* operand : {&x, &weights}) {
    require(is_float(operand->type.data_type()) || bit_width(operand->type.data_type()) <= 16, "cannot convolve ",
            operand->type);
  }
  const Dim grouped = weights.shape[0];
  require(groups > 0 && (!grouped.known() || grouped.number() % groups == 0), "cannot split ", grouped,
          " channels into ", groups, " groups");
  window.check(x.rank() - 2);
  return x.rank() - 2;
}

/// The elements of one image, or of the weights of one channel.
int64_t slice_size(const Tensor& tensor) { return product(tensor.shape(), 1, tensor.rank()); }

int64_t extra_positions(const ConvTranspose& op, size_t axis) {
  return op.output_padding.empty() ? 0 : op.output_padding[axis];
}

/// The output size of a transposed convolution before padding is cut off.
Dim full_size(const ConvTranspose& op, size_t axis, Dim input, Dim kernel) {
  return (input - 1) * op.window.stride(axis) + (kernel - 1) * op.window.dilation(axis) + 1 + extra_positions(op, axis);
}

}  // namespace

void Conv::infer(Inference& in) const {
  const size_t spatial_rank = check_operands(in, window, groups);
  const Dims& weights = in.input(kWeights).shape;
  Dims shape = in.input(kInput).shape;
  require(!conflict(shape.back(), weights.back() * groups), "the input has ", shape.back(),
          " channels, but the weights take ", weights.back() * groups);
  for (size_t a = 0; a < spatial_rank; ++a) shape[a + 1] = window.output_size(a, shape[a + 1], weights[a + 1]);
  shape.back() = weights[0];
  in.output(product_type(in, weights[0]), shape);
}

void Conv::evaluate(const Evaluation& io) const {
  const Shape& input = io.input(kInput).shape();
  const Shape& kernel = io.input(kWeights).shape();
  WindowAxes axes;
  for (size_t a = 0; a + 2 < input.size(); ++a) axes.push_back(window.along(a, input[a + 1], kernel[a + 1]));
  const int64_t group_inputs = kernel.back();
  const int64_t group_outputs = kernel[0] / groups;
  const int64_t depth = slice_size(io.input(kWeights));
  spend_folding(static_cast<double>(io.output().size()) * static_cast<double>(depth));

  evaluate_product(io, 0, [&]<class Vector>(const Vector& x, const Vector& weights, Vector& sums) {
    // What the window sees, group by group, in the order of the weights.
    Vector patches(groups * depth);
    auto* out = sums.data();
    for (int64_t n = 0; n < input[0]; ++n) {
      const auto* image = x.data() + n * slice_size(io.input(kInput));
      for_each_place(axes, [&](const Shape& place) {
        io.may_stop_after(kernel[0] * depth);
        std::fill(patches.begin(), patches.end(), 0);
        for_each_tap(axes, place, [&](int64_t tap, int64_t pixel) {
          for (int64_t g = 0; g < groups; ++g) {
            std::copy_n(image + (pixel * groups + g) * group_inputs, group_inputs,
                        patches.data() + g * depth + tap * group_inputs);
          }
        });
        for (int64_t c = 0; c < kernel[0]; ++c) {
          *out++ = dot(patches.data() + c / group_outputs * depth, weights.data() + c * depth, depth);
        }
      });
    }
  });
}

void ConvTranspose::infer(Inference& in) const {
  const size_t spatial_rank = check_operands(in, window, groups);
  const Dims& weights = in.input(kWeights).shape;
  Dims shape = in.input(kInput).shape;
  require(!conflict(shape.back(), weights[0]), "the input has ", shape.back(), " channels, but the weights take ",
          weights[0]);
  require((output_padding.empty() || output_padding.size() == spatial_rank) &&
              std::all_of(output_padding.begin(), output_padding.end(), [](int64_t extra) { return extra >= 0; }),
          "output padding ", output_padding, " does not suit ", spatial_rank, " spatial axes");
  const bool sizes_given = in.has(kOutputSizes);
  const std::vector<Dim> sizes = sizes_given ? in.sizes(kOutputSizes) : std::vector<Dim>();
  require(!sizes_given || sizes.size() == spatial_rank, "output sizes ", sizes, " do not suit ", spatial_rank,
          " spatial axes");

  for (size_t a = 0; a < spatial_rank; ++a) {
    Dim& size = shape[a + 1];
    require(weights[a + 1] != 0, "a kernel cannot have size 0");
    const Dim full = full_size(*this, a, size, weights[a + 1]);
    if (sizes_given) {
      size = sizes[a];
    } else if (window.padding == Padding::Explicit) {
      size = full - window.pad_begin(a) - window.pad_end(a);
    } else {
      size = size * window.stride(a);
    }
  }
  shape.back() = weights.back() * groups;
  in.output(product_type(in, shape.back()), shape);
}

WindowAxis ConvTranspose::along(size_t axis, int64_t input, int64_t kernel, int64_t output) const {
  const int64_t total = full_size(*this, axis, input, kernel).number() - output;
  int64_t begin = window.pad_begin(axis);
  if (window.padding != Padding::Explicit || total != begin + window.pad_end(axis)) {
    // An output that is larger than the full one grows at its end only.
    const int64_t cut = std::max<int64_t>(total, 0);
    begin = window.padding == Padding::SameUpper ? cut / 2 : cut - cut / 2;
  }
  const int64_t end = total - begin - extra_positions(*this, axis);
  return {output, input, kernel, window.stride(axis), window.dilation(axis), begin, end};
}

void ConvTranspose::evaluate(const Evaluation& io) const {
  const Shape& input = io.input(kInput).shape();
  const Shape& kernel = io.input(kWeights).shape();
  const Shape& output = io.output().shape();
  WindowAxes axes;
  for (size_t a = 0; a + 2 < input.size(); ++a) axes.push_back(along(a, input[a + 1], kernel[a + 1], output[a + 1]));
  const int64_t inputs = kernel[0];
  const int64_t group_inputs = inputs / groups;
  const int64_t group_outputs = kernel.back();
  const int64_t columns = slice_size(io.input(kWeights));
  spend_folding(static_cast<double>(io.input(kInput).size()) * static_cast<double>(columns));

  evaluate_product(io, kernel.size() - 1, [&]<class Vector>(const Vector& x, const Vector& weights, Vector& sums) {
    // [kernel..., out / groups, in], so that the weights of one sum are neighbours.
    Vector filters(weights.size());
    for (int64_t i = 0; i < std::ssize(weights); ++i) filters[i % columns * inputs + i / columns] = weights[i];

    const auto* source = x.data();
    for (int64_t n = 0; n < input[0]; ++n) {
      auto* image = sums.data() + n * slice_size(io.output());
      for_each_place(axes, [&](const Shape& place) {
        for_each_tap(axes, place, [&](int64_t tap, int64_t pixel) {
          for (int64_t c = 0; c < output.back(); ++c) {
            const int64_t first = c / group_outputs * group_inputs;
            const auto* filter = filters.data() + (tap * group_outputs + c % group_outputs) * inputs;
            image[pixel * output.back() + c] += dot(source + first, filter + first, group_inputs);
          }
        });
        source += inputs;
        io.may_stop_after(inputs * columns);
      });
    }
  });
}

FERRULE_DEFINE_OP(Conv);
FERRULE_DEFINE_OP(ConvTranspose);

}  // namespace ferrule
