#include <cstring>

#include "base/budget.h"
#include "base/memory.h"
#include "base/thread_pool.h"
#include "runtime/compile/listing.h"
#include "runtime/model/inner_outputs.h"
#include "runtime/model/model_impl.h"

namespace ferrule {
namespace {

CustomOps checked_custom_ops(const std::vector<CustomOp>& given) {
  CustomOps ops;
  for (const CustomOp& op : given) {
    require(!op.name.empty() && op.infer && op.run, "the custom operator '", op.name,
            "' needs a name, a shape rule and a function");
    require(!find_custom_op(ops, op.name), "the custom operator '", op.name, "' is given twice");
    ops.push_back(std::make_shared<const CustomOp>(op));
  }
  return ops;
}

std::shared_ptr<const Model::Impl> open(const std::string& path, const SharedBytes& bytes, const LoadOptions& options) {
  auto file = within(options.limits, [&] {
    return open_model_file(bytes, path, checked_custom_ops(options.custom_ops), options.map_files);
  });
  return std::make_shared<const Model::Impl>(path, bytes, std::move(file), options);
}

}  // namespace

Model::Impl::Impl(std::string path, SharedBytes bytes, std::unique_ptr<ModelFile> opened, const LoadOptions& options)
    : path(std::move(path)),
      bytes(std::move(bytes)),
      file(std::move(opened)),
      metadata(file->metadata()),
      options(options),
      backends(options) {
  if (!options.outputs.empty()) file = with_outputs(std::move(file), options.outputs, options.states);
  const CompileOptions compiling{options.precision == Precision::Fast, thread_count(options.threads)};
  within(options.limits, [&] {
    for (size_t k = 0; k < file->signatures().size(); ++k) {
      entry_points.emplace_back(*file, k, backends.all(), compiling, options.limits, options.states);
    }
  });
}

size_t Model::Impl::find(std::string_view signature) const {
  const std::vector<Signature>& all = file->signatures();
  for (size_t k = 0; k < all.size(); ++k) {
    if (all[k].name == signature) return k;
  }
  std::vector<std::string> names;
  for (size_t k = 1; k < all.size(); ++k) names.push_back(all[k].name);
  fail(path, path.empty() ? "" : ": ", "there is no signature '", signature, "'; the signatures are ", names);
}

Model Model::load(const std::string& path, const LoadOptions& options) {
  return public_call(path,
                     [&] { return Model(open(path, options.map_files ? map_file(path) : read_file(path), options)); });
}

Model Model::from_bytes(std::span<const std::byte> bytes, const LoadOptions& options,
                        std::shared_ptr<const void> owner) {
  // FlatBuffers' fields are aligned only if the whole is.
  constexpr uintptr_t kFileAlignment = 8;
  return public_call(options.origin, [&] {
    if (!bytes.empty() && (!owner || reinterpret_cast<uintptr_t>(bytes.data()) % kFileAlignment != 0)) {
      const std::shared_ptr<std::byte> memory = allocate(bytes.size());
      std::memcpy(memory.get(), bytes.data(), bytes.size());
      bytes = {memory.get(), bytes.size()};
      owner = memory;
    }
    return Model(open(options.origin, {bytes, owner}, options));
  });
}

const Metadata& Model::metadata() const { return impl_->metadata; }
std::span<const std::byte> Model::bytes() const { return impl_->bytes.bytes; }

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

std::vector<NodeInfo> Model::nodes() const {
  const auto main = impl_->entry_points.front().latest();
  if (!main) return {};
  return public_call(impl_->path, [&] {
    // The program's own graph has been through the passes.
    Graph graph = within(impl_->options.limits, [&] { return impl_->file->import(0, main->inputs); });
    name_tensors(graph, impl_->file->signatures().front());
    return list_nodes(graph);
  });
}

std::vector<StepInfo> Model::steps() const {
  const auto main = impl_->entry_points.front().latest();
  if (!main) return {};
  return public_call(impl_->path, [&] { return list_steps(main->program, impl_->file->signatures().front()); });
}

size_t Model::weight_bytes() const {
  size_t bytes = 0;
  if (const auto main = impl_->entry_points.front().latest()) {
    for_each_task(main->program, [&](const Task& task) { bytes += task.kernel.weight_bytes; });
  }
  return bytes;
}

}  // namespace ferrule
