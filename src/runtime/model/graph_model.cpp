#include "runtime/model/graph_model.h"

#include "ops/replay.h"
#include "runtime/model/model_impl.h"

namespace ferrule {
namespace {

class GraphFile final : public ModelFile {
 public:
  GraphFile(ImportGraph import, Signature signature, Metadata metadata)
      : import_(std::move(import)), signatures_{std::move(signature)}, metadata_(std::move(metadata)) {}

  const std::vector<Signature>& signatures() const override { return signatures_; }
  ModelInfo info() const override { return {.entries = metadata_}; }
  Graph import(size_t /*signature*/, std::span<const TensorInfo> inputs) const override { return import_(inputs); }

 private:
  ImportGraph import_;
  std::vector<Signature> signatures_;
  Metadata metadata_;
};

}  // namespace

Model model_of(ImportGraph import, Signature signature, Metadata metadata, const LoadOptions& options) {
  auto file = std::make_unique<GraphFile>(std::move(import), std::move(signature), std::move(metadata));
  return Model::Impl::handle(std::make_shared<const Model::Impl>(options.origin, std::move(file), options));
}

Model model_of(const Graph& graph, Signature signature, Metadata metadata, const LoadOptions& options) {
  const auto copy = std::make_shared<const Graph>(replay(graph, infos_of(graph.inputs())));
  return model_of([copy](std::span<const TensorInfo> inputs) { return replay(*copy, inputs); }, std::move(signature),
                  std::move(metadata), options);
}

}  // namespace ferrule
