#include <algorithm>
#include <cstring>

#include "base/budget.h"
#include "base/memory.h"
#include "base/thread_pool.h"
#include "runtime/compile/listing.h"
#include "runtime/model/inner_outputs.h"
#include "runtime/model/model_impl.h"

namespace ferrule {
namespace {

std::shared_ptr<const Model::Impl> load_files(const std::string& path, std::optional<SharedBytes> contents,
                                              const LoadOptions& options) {
  const auto files =
      std::make_shared<ModelFiles>(path, std::move(contents), options.map_files, thread_count(options.threads));
  auto model = std::make_shared<const Model::Impl>(path, files, options);
  files->end_load();
  return model;
}

}  // namespace

Model::Impl::Impl(std::string path, std::shared_ptr<ModelFiles> files, const LoadOptions& options)
    : path(std::move(path)), options(options), source(std::move(files), this->options), backends(options) {
  compile();
}

Model::Impl::Impl(std::string path, std::unique_ptr<ModelFile> made, const LoadOptions& options)
    : path(std::move(path)), options(options), source(std::move(made), this->options), backends(options) {
  compile();
}

void Model::Impl::compile() {
  const OpenedFile opened = source.open();
  info = opened.file->info();
  metadata = info.entries;
  if (!info.producer.empty()) metadata.emplace("producer", info.producer);
  if (!info.description.empty()) metadata.emplace("description", info.description);
  const CompileOptions compiling{options.precision == Precision::Fast, thread_count(options.threads)};
  const auto has_program = [](const EntryPoint& entry) { return entry.general() != nullptr; };
  within(options.limits, [&] {
    // The main one is last, since nothing can be imported once its weights have been discarded.
    for (size_t k = opened.file->signatures().size(); k-- > 0;) {
      const bool is_sole_reader = k == 0 && std::ranges::none_of(entry_points, has_program);
      entry_points.emplace_front(source, is_sole_reader ? opened : OpenedFile{opened.file}, k, backends.all(),
                                 compiling, options.limits, options.states);
    }
  });
  if (std::ranges::none_of(entry_points, &EntryPoint::is_usable)) entry_points.front().check_usable();
  source.keep_if_whole(opened);
}

size_t Model::Impl::find(std::string_view signature) const {
  for (size_t k = 0; k < entry_points.size(); ++k) {
    if (entry_points[k].declared().name == signature) return k;
  }
  std::vector<std::string> names;
  for (size_t k = 1; k < entry_points.size(); ++k) names.push_back(entry_points[k].declared().name);
  fail(path, path.empty() ? "" : ": ", "there is no signature '", signature, "'; the signatures are ", names);
}

std::shared_ptr<const Model::Impl> Model::Impl::with_inputs(const std::vector<std::string>& names) const {
  std::vector<std::string> inputs = options.inputs;
  inputs.insert(inputs.end(), names.begin(), names.end());
  const std::lock_guard turn(compiling_);
  const auto has_those = [&](const auto& other) { return other->options.inputs == inputs; };
  if (const TableLock lock; const auto* known = variants_.find(has_those)) return *known;
  LoadOptions wider = options;
  wider.inputs = inputs;
  const auto variant = std::make_shared<const Impl>(path, source.files(), wider);
  // The variant that makes room may hold a plug-in's programs, so this copy keeps it until the lock is released.
  decltype(variants_) earlier;
  const TableLock lock;
  earlier = variants_;
  return variants_.add(variant);
}

Model Model::load(const std::string& path, const LoadOptions& options) {
  return public_call(path, [&] { return Model(load_files(path, std::nullopt, options)); });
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
    return Model(load_files(options.origin, SharedBytes{bytes, owner}, options));
  });
}

const Metadata& Model::metadata() const { return impl_->metadata; }

const ModelInfo& Model::info() const { return impl_->info; }

std::span<const std::byte> Model::bytes() const {
  const auto& files = impl_->source.files();
  return public_call(impl_->path, [&] { return files ? files->keep_main() : std::span<const std::byte>(); });
}

std::vector<std::string> Model::paths() const {
  const auto& files = impl_->source.files();
  return files ? files->paths() : std::vector<std::string>();
}

uint64_t Model::fingerprint() const {
  const auto& files = impl_->source.files();
  return public_call(impl_->path, [&] { return files ? files->fingerprint() : 0; });
}

const std::vector<Port>& Model::optional_inputs() const {
  return impl_->entry_points.front().declared().optional_inputs;
}

const std::vector<Port>& Model::inputs(std::string_view signature) const {
  return impl_->entry_points[impl_->find(signature)].visible().inputs;
}

const std::vector<Port>& Model::outputs(std::string_view signature) const {
  return impl_->entry_points[impl_->find(signature)].visible().outputs;
}

std::vector<Port> Model::outputs_for(ListView<Shape> inputs, std::string_view signature) const {
  const EntryPoint& entry = impl_->entry_points[impl_->find(signature)];
  return public_call(impl_->path, [&] { return entry.outputs_for(inputs); });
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
    const OpenedFile opened = impl_->source.open();
    Graph graph = within(impl_->options.limits, [&] { return opened.file->import(0, main->inputs); });
    name_tensors(graph, impl_->entry_points.front().declared());
    return list_nodes(graph);
  });
}

std::vector<StepInfo> Model::steps() const {
  const auto main = impl_->entry_points.front().latest();
  if (!main) return {};
  return public_call(impl_->path, [&] { return list_steps(main->program, impl_->entry_points.front().declared()); });
}

size_t Model::weight_bytes() const {
  size_t bytes = 0;
  if (const auto main = impl_->entry_points.front().latest()) {
    for_each_task(main->program, [&](const Task& task) {
      bytes += task.compiled.weight_bytes + (task.compiled.later_weight_bytes ? task.compiled.later_weight_bytes() : 0);
    });
  }
  return bytes;
}

}  // namespace ferrule
