#include "runtime/model/packed_constants.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "ops/control_flow.h"

namespace ferrule {
namespace {

/// From the lowest address of an element to the highest.
std::span<const std::byte> extent_of(const Tensor& tensor) {
  int64_t first = tensor.offset();
  int64_t last = first;
  for (size_t axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t span = (tensor.shape()[axis] - 1) * tensor.strides()[axis];
    (span < 0 ? first : last) += span;
  }
  const int bits = bit_width(tensor.data_type());
  const auto* storage = static_cast<const std::byte*>(tensor.storage());
  return {storage + first * bits / 8, storage + ceil_div((last + 1) * bits, 8)};
}

}  // namespace

PackedConstants::PackedConstants(const Graph& graph, const ModelFiles::OwnCopies& copies) : copies_(copies) {
  if (copies.empty()) return;
  add_uses(graph);
  std::ranges::sort(begins_);
  std::ranges::sort(ends_);
}

void PackedConstants::add_uses(const Graph& graph) {
  for (const Value* output : graph.outputs()) add_use(output->data);
  for (const State& state : graph.states) add_use(state.initial);
  for (const Node* node : graph.nodes()) {
    for (const Value* input : node->inputs) {
      if (input) add_use(input->data);
    }
    for (const Graph* body : bodies_of(*node)) add_uses(*body);
  }
}

void PackedConstants::add_use(const Tensor& constant) {
  if (!constant || constant.size() == 0) return;
  const std::span<const std::byte> extent = extent_of(constant);
  begins_.push_back(extent.data());
  ends_.push_back(extent.data() + extent.size());
}

void PackedConstants::release_the_rest() const {
  // Where the k-th end comes before the next beginning, as many uses have ended as have begun.
  for (const auto& copy : copies_) {
    const std::span<const std::byte> all = copy->bytes();
    for (size_t k = 0; k <= ends_.size(); ++k) {
      const std::byte* begin = k == 0 ? all.data() : std::max(all.data(), ends_[k - 1], std::less());
      const std::byte* end = all.data() + all.size();
      if (k < begins_.size()) end = std::min(end, begins_[k], std::less());
      if (std::less()(begin, end)) copy->discard({begin, end});
    }
  }
}

void PackedConstants::release(const Tensor& constant) {
  const std::span<const std::byte> extent = extent_of(constant);
  release_pages(extent.data(), extent.size());
  // A discarded page does not come back, so every use that overlaps this one must be done, as with a tied embedding.
  const auto begun = std::ranges::lower_bound(begins_, extent.data() + extent.size()) - begins_.begin();
  const auto ended = std::ranges::upper_bound(ends_, extent.data()) - ends_.begin();
  if (begun - ended != 1 && begun - ended != ++releases_[{extent.data(), extent.size()}]) return;
  for (const auto& copy : copies_) copy->discard(extent);
}

}  // namespace ferrule
