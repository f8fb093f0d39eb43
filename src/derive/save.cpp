#include "ferrule/save.h"

#include "base/system/output_file.h"
#include "build_options.h"
#include "derive/save.h"
#include "formats/onnx/export/export.h"
#include "passes/rewrite.h"
#include "passes/rules.h"
#include "runtime/model/model_impl.h"

namespace ferrule {

std::string onnx_file_of([[maybe_unused]] Graph& graph, [[maybe_unused]] const SourceGraph& source) {
#if FERRULE_WITH_ONNX
  // Other engines would pay for the clamps that a quantised type makes idle.
  constexpr passes::Rule kRules[] = {passes::skip_no_op};
  passes::sweep(graph, kRules);
  return onnx::export_model(graph, source.signature, source.metadata);
#else
  fail("it cannot be saved, since ferrule was built without ONNX");
#endif
}

void require_new_file(const Model& model, const std::string& path) {
  std::vector<std::string> own = model.paths();
  own.push_back(origin_of(model));
  for (const std::string& file : own)
    require(!is_same_file(path, file), "cannot write ", path, ": it is a file that the model came from");
}

void save_onnx(const Model& model, const std::string& path) {
  public_call("", [&] { require_new_file(model, path); });
  const std::string bytes = public_call(origin_of(model), [&] {
    SourceGraph source(model);
    return onnx_file_of(source.graph, source);
  });
  public_call("", [&] { write_atomically(path, {bytes}, Survives::PowerCut); });
}

}  // namespace ferrule
