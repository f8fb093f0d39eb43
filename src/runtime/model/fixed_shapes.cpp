#include "runtime/model/fixed_shapes.h"

#include "base/fail.h"
#include "runtime/compile/ports.h"

namespace ferrule {
namespace {

using SizesByName = std::map<std::string, int64_t>;

void fix_shape(Port& input, const std::vector<int64_t>& sizes, SizesByName& named) {
  require(sizes.size() <= kMaxRank, "input '", input.name, "' cannot have ", sizes.size(), " axes");
  if (!input.shape) input.shape.emplace(sizes.size());
  require(sizes.size() == input.shape->size(), "input '", input.name, "' has ", input.shape->size(),
          " axes, so it cannot have the shape ", sizes);
  for (size_t k = 0; k < sizes.size(); ++k) {
    Axis& axis = (*input.shape)[k];
    if (sizes[k] == Axis::kFree) continue;
    require(sizes[k] >= 0, "input '", input.name, "' cannot have a size of ", sizes[k]);
    require(axis.size == Axis::kFree || axis.size == sizes[k], "axis ", k, " of input '", input.name,
            "' has the fixed size ", axis.size, ", so it cannot be ", sizes[k]);
    // Some exporters give unrelated axes one name. Where the caller tells those apart, the name says nothing.
    const auto known = named.try_emplace(axis.name, sizes[k]).first;
    if (known->second != sizes[k] || axis.name.empty()) known->second = Axis::kFree;
    axis = {sizes[k]};
  }
}

class FileWithShapes final : public ModelFile {
 public:
  FileWithShapes(std::unique_ptr<ModelFile> file, const LoadOptions& options)
      : file_(std::move(file)), signatures_(file_->signatures()) {
    for (Signature& signature : signatures_) {
      if (!options.free_inputs) break;
      for (Port& input : signature.inputs) input.shape.reset();
    }
    std::vector<Port>& inputs = signatures_.front().inputs;
    std::vector<bool> is_given(inputs.size());
    SizesByName named;
    for (const auto& [name, sizes] : options.shapes) {
      const std::optional<size_t> position = name.empty() && !inputs.empty() ? 0 : find_port(inputs, name);
      if (!position) fail("there is no input '", name, "' to give a shape; the inputs are ", names_of(inputs));
      fix_shape(inputs[*position], sizes, named);
      is_given[*position] = true;
    }
    for (size_t k = 0; k < inputs.size(); ++k) {
      std::optional<std::vector<Axis>>& shape = inputs[k].shape;
      if (is_given[k] || !shape) continue;
      for (Axis& axis : *shape) {
        const auto known = named.find(axis.name);
        if (axis.size == Axis::kFree && known != named.end() && known->second != Axis::kFree) axis = {known->second};
      }
    }
  }

  const std::vector<Signature>& signatures() const override { return signatures_; }
  ModelInfo info() const override { return file_->info(); }
  Graph import(size_t signature, std::span<const TensorInfo> inputs) const override {
    return file_->import(signature, inputs);
  }

 private:
  std::unique_ptr<ModelFile> file_;
  std::vector<Signature> signatures_;
};

}  // namespace

std::unique_ptr<ModelFile> with_shapes(std::unique_ptr<ModelFile> file, const LoadOptions& options) {
  return std::make_unique<FileWithShapes>(std::move(file), options);
}

}  // namespace ferrule
