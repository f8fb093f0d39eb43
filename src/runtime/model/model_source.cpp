#include "runtime/model/model_source.h"

#include <algorithm>

#include "base/budget.h"
#include "base/fail.h"
#include "runtime/compile/ports.h"
#include "runtime/model/fixed_shapes.h"
#include "runtime/model/inner_outputs.h"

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

std::unique_ptr<ModelFile> with_chosen_ports(std::unique_ptr<ModelFile> file, const LoadOptions& options) {
  const Signature& main = file->signatures().front();
  for (const std::string& name : options.inputs) {
    if (find_port(main.inputs, name)) continue;
    fail("there is no optional input '", name, "'; the optional inputs are ", names_of(main.optional_inputs));
  }
  if (!options.shapes.empty() || options.free_inputs) file = with_shapes(std::move(file), options);
  return options.outputs.empty() ? std::move(file) : with_outputs(std::move(file), options.outputs, options.states);
}

}  // namespace

ModelSource::ModelSource(std::shared_ptr<ModelFiles> files, const LoadOptions& options)
    : files_(std::move(files)), options_(options), custom_ops_(checked_custom_ops(options.custom_ops)) {}

ModelSource::ModelSource(std::unique_ptr<ModelFile> made, const LoadOptions& options)
    : options_(options), kept_(with_chosen_ports(std::move(made), options)) {}

OpenedFile ModelSource::open() const {
  if (kept_) return {kept_};
  OpenedFile opened;
  const auto external = [&](std::string_view location) { return files_->external(location, opened.own); };
  opened.file = within(options_.limits, [&] {
    return with_chosen_ports(open_model_file(files_->main(opened.own), external, custom_ops_, options_.inputs),
                             options_);
  });
  return opened;
}

void ModelSource::keep_if_whole(const OpenedFile& opened) {
  if (std::ranges::all_of(opened.own, &FileCopy::is_whole)) kept_ = opened.file;
}

}  // namespace ferrule
