#include "runtime/model_impl.h"

namespace ferrule {

Model::Impl::Impl(std::string model_path, const LoadOptions& options) : path(std::move(model_path)) {
  const Backends backends = find_backends(options.backends);
  naming_file(path, [&] {
    file = open_model_file(map_file(path), path);
    for (size_t k = 0; k < file->signatures().size(); ++k)
      entry_points.emplace_back(*file, k, backends, options.states);
  });
}

size_t Model::Impl::find(std::string_view signature) const {
  const std::vector<Signature>& all = file->signatures();
  for (size_t k = 0; k < all.size(); ++k) {
    if (all[k].name == signature) return k;
  }
  std::vector<std::string> names;
  for (size_t k = 1; k < all.size(); ++k) names.push_back(all[k].name);
  fail(path, ": there is no signature '", signature, "'; the signatures are ", names);
}

Model Model::load(const std::string& path, const LoadOptions& options) {
  return Model(std::make_shared<const Impl>(path, options));
}

const std::vector<Port>& Model::inputs(std::string_view signature) const {
  return impl_->entry_points[impl_->find(signature)].visible().inputs;
}

const std::vector<Port>& Model::outputs(std::string_view signature) const {
  return impl_->entry_points[impl_->find(signature)].visible().outputs;
}

std::vector<std::string> Model::signatures() const {
  std::vector<std::string> names;
  for (size_t k = 1; k < impl_->entry_points.size(); ++k) names.push_back(impl_->entry_points[k].visible().name);
  return names;
}

std::vector<StepInfo> Model::steps() const {
  std::vector<StepInfo> steps;
  if (const auto& main = impl_->entry_points.front().general()) {
    for_each_task(main->program, [&](const Task& task) { steps.push_back(describe(task)); });
  }
  return steps;
}

size_t Model::weight_bytes() const {
  size_t bytes = 0;
  if (const auto& main = impl_->entry_points.front().general()) {
    for_each_task(main->program, [&](const Task& task) { bytes += task.kernel.weight_bytes; });
  }
  return bytes;
}

}  // namespace ferrule
