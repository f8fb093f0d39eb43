#include "model_writer.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "builtin_options.h"

// Each writer lists its table's fields in the schema's order, which gives their numbers.
namespace ferrule::delegate {
namespace {

using litert::items_of;

/// From LiteRT's number for a type to the schema's; -1 for none, strings, resources and variants.
constexpr int8_t kSchemaTypes[] = {-1, 0, 2, 3, 4, -1, 6, 7, 8, 9, 1, 10, 11, 12, -1, -1, 15, 16, 17, 18, 19, 20};
constexpr int kComplex64 = 8;
constexpr int kComplex128 = 12;

constexpr size_t kAlignment = 64;
size_t aligned(size_t size) { return (size + kAlignment - 1) / kAlignment * kAlignment; }

std::string variable_name(int variable) { return "variable_" + std::to_string(variable); }

/// Writes the tables. The constants follow them in the file, as those of a large model do.
class ModelWriter {
 public:
  ModelWriter(const litert::Context& context, const Subgraph& subgraph, std::span<const Shape> input_shapes,
              size_t constants_start)
      : context_(context), end_(constants_start), buffers_{TableWriter(builder_).finish()} {
    enum { kTensors, kInputs, kOutputs, kOperators };
    enum { kVersion, kCodes, kSubgraphs, kDescription, kBuffers };
    constexpr uint32_t kSchemaVersion = 3;
    for (size_t k = 0; k < input_shapes.size(); ++k) add_tensor(subgraph.inputs[k], &input_shapes[k]);
    std::vector<Link> operators;
    for (const Operator& op : subgraph.operators) operators.push_back(write_operator(op));
    const Link links[] = {write_tensor_list(subgraph.inputs), write_tensor_list(subgraph.outputs),
                          write_vector(operators), write_vector(tensors_)};
    const Link main = TableWriter(builder_)
                          .link(kInputs, links[0])
                          .link(kOutputs, links[1])
                          .link(kOperators, links[2])
                          .link(kTensors, links[3])
                          .finish();
    const Link subgraphs = write_vector(std::vector{main});
    const Link codes = write_vector(codes_);
    const Link buffers = write_vector(buffers_);
    builder_.Finish(TableWriter(builder_)
                        .scalar(kVersion, kSchemaVersion)
                        .link(kCodes, codes)
                        .link(kSubgraphs, subgraphs)
                        .link(kBuffers, buffers)
                        .finish(),
                    "TFL3");
  }

  size_t tables_size() const { return builder_.GetSize(); }
  size_t file_size() const { return end_; }
  void copy_to(std::byte* file) const {
    std::memcpy(file, builder_.GetBufferPointer(), builder_.GetSize());
    for (const auto& [offset, tensor] : constants_) std::memcpy(file + offset, tensor->data, tensor->bytes);
  }

 private:
  template <class Items>
  Link write_vector(const Items& items) {
    return builder_.CreateVector(items.data(), items.size()).Union();
  }

  /// An input that is left out stays -1.
  Link write_tensor_list(std::span<const int> indices) {
    std::vector<int> own;
    for (const int index : indices) own.push_back(index < 0 ? -1 : add_tensor(index));
    return write_vector(own);
  }

  Link write_quantization(const litert::Tensor& tensor) {
    enum { kScales = 2, kZeroPoints, kAxis = 6 };
    if (tensor.quantization_kind != litert::QuantizationKind::Affine || !tensor.quantization) return {};
    const std::span<const int> narrow = items_of(tensor.quantization->zero_points);
    const Link zero_points = write_vector(std::vector<int64_t>(narrow.begin(), narrow.end()));
    const Link scales = write_vector(items_of(tensor.quantization->scales));
    return TableWriter(builder_)
        .link(kScales, scales)
        .link(kZeroPoints, zero_points)
        .scalar(kAxis, tensor.quantization->axis)
        .finish();
  }

  Link write_sparsity(const litert::Sparsity& sparsity) {
    enum { kOrder, kBlockMap, kAxes };
    enum { kFormat, kDenseSize, kSegmentsType, kSegments, kIndicesType, kIndices };
    constexpr uint8_t kInt32Vector = 1;
    const auto wrapped = [&](const litert::Array<int>* array) {
      const Link values = write_vector(items_of(array));
      return TableWriter(builder_).link(0, values).finish();
    };
    std::vector<Link> axes;
    for (const litert::SparseAxis& axis : std::span(sparsity.axes, sparsity.axis_count)) {
      const Link segments = wrapped(axis.segments);
      const Link indices = wrapped(axis.indices);
      TableWriter table(builder_);
      table.scalar(kFormat, static_cast<uint8_t>(axis.format)).scalar(kDenseSize, axis.dense_size);
      table.scalar(kSegmentsType, kInt32Vector).link(kSegments, segments);
      axes.push_back(table.scalar(kIndicesType, kInt32Vector).link(kIndices, indices).finish());
    }
    const Link order = write_vector(items_of(sparsity.traversal_order));
    const Link block_map = write_vector(items_of(sparsity.block_map));
    const Link all_axes = write_vector(axes);
    return TableWriter(builder_).link(kOrder, order).link(kBlockMap, block_map).link(kAxes, all_axes).finish();
  }

  uint32_t add_buffer(const litert::Tensor& tensor) {
    enum { kOffset = 1, kSize };
    if (tensor.allocation != litert::Allocation::Constant || tensor.bytes == 0) return 0;
    constants_.emplace(end_, &tensor);
    buffers_.push_back(
        TableWriter(builder_).scalar<uint64_t>(kOffset, end_).scalar<uint64_t>(kSize, tensor.bytes).finish());
    end_ += aligned(tensor.bytes);
    return buffers_.size() - 1;
  }

  /// Only an input states its rank, since LiteRT may not have worked out the other shapes.
  int add_tensor(int index, const Shape* input_shape = nullptr) {
    enum { kShape, kType, kBuffer, kName, kQuantization, kIsVariable, kSparsity, kSignature, kHasRank };
    const auto [entry, is_new] = own_indices_.emplace(index, tensors_.size());
    if (!is_new) return entry->second;
    const litert::Tensor& tensor = context_.tensors[index];
    const Link shape = write_vector(items_of(tensor.shape));
    const Link signature =
        input_shape ? write_vector(std::vector<int>(input_shape->begin(), input_shape->end())) : Link();
    const auto name = builder_.CreateString(tensor.is_variable ? variable_name(index) : tensor.name ? tensor.name : "");
    const Link quantization = write_quantization(tensor);
    const Link sparsity = tensor.sparsity ? write_sparsity(*tensor.sparsity) : Link();
    const uint32_t buffer = add_buffer(tensor);

    TableWriter table(builder_);
    table.link(kShape, shape).link(kSignature, signature).scalar<uint8_t>(kHasRank, input_shape != nullptr);
    table.scalar(kType, kSchemaTypes[tensor.type]).link(kQuantization, quantization).link(kSparsity, sparsity);
    table.scalar(kBuffer, buffer).link(kName, name).scalar<uint8_t>(kIsVariable, tensor.is_variable);
    tensors_.push_back(table.finish());
    return entry->second;
  }

  Link write_operator(const Operator& op) {
    enum { kByteCode, kCustomCode, kVersion, kCode };
    enum { kCodeIndex, kInputs, kOutputs, kOptionsType, kOptions, kCustomOptions, kIntermediates = 8 };
    const litert::Registration& kind = op.registration;
    const Link name = kind.builtin_code == litert::kCustomCode && kind.custom_name
                          ? builder_.CreateString(kind.custom_name).Union()
                          : Link();
    codes_.push_back(TableWriter(builder_)
                         .scalar(kCode, kind.builtin_code)
                         .link(kCustomCode, name)
                         .scalar(kVersion, kind.version)
                         .finish());

    const Link inputs = write_tensor_list(op.inputs());
    const Link outputs = write_tensor_list(op.outputs());
    const Link intermediates = write_tensor_list(items_of(op.node.intermediates));
    const WrittenOptions options = write_options(builder_, op);
    const Link custom_options =
        write_vector(std::span(static_cast<const uint8_t*>(op.node.custom_options), op.node.custom_options_size));
    TableWriter table(builder_);
    table.scalar<uint32_t>(kCodeIndex, codes_.size() - 1).link(kInputs, inputs).link(kOutputs, outputs);
    table.scalar(kOptionsType, options.type).link(kOptions, options.table).link(kCustomOptions, custom_options);
    return table.link(kIntermediates, intermediates).finish();
  }

  flatbuffers::FlatBufferBuilder builder_;
  const litert::Context& context_;
  size_t end_;
  std::vector<Link> buffers_;
  std::vector<Link> codes_;
  std::vector<Link> tensors_;
  std::map<int, int> own_indices_;
  std::map<size_t, const litert::Tensor*> constants_;
};

}  // namespace

std::string why_unwritable(const litert::Context& context, const Operator& op) {
  if (!can_write_options(op) || op.outputs().empty()) return "the delegate does not take this operator";
  for (const auto indices : {op.inputs(), op.outputs(), items_of(op.node.intermediates)}) {
    for (const int index : indices) {
      if (index < 0) continue;
      const litert::Tensor& tensor = context.tensors[index];
      if (tensor.type >= std::ssize(kSchemaTypes) || kSchemaTypes[tensor.type] < 0)
        return "a tensor does not hold numbers";
      if (tensor.quantization_kind > litert::QuantizationKind::Affine) return "a tensor is quantised in blocks";
      if (items_of(tensor.shape).size() >= kMaxRank) return "a tensor has too many axes";
    }
  }
  return "";
}

bool is_complex(const litert::Tensor& tensor) { return tensor.type == kComplex64 || tensor.type == kComplex128; }

std::string state_prefix(int variable) { return variable_name(variable) + "@"; }

Model load_subgraph(const litert::Context& context, const Subgraph& subgraph, std::span<const Shape> input_shapes,
                    const LoadOptions& options) {
  // The tables hold the constants' offsets, which depend on the tables' size. That size does not depend on them.
  const size_t constants_start = aligned(ModelWriter(context, subgraph, input_shapes, 0).tables_size());
  const ModelWriter writer(context, subgraph, input_shapes, constants_start);
  const Tensor file(DataType::UInt8, {static_cast<int64_t>(writer.file_size())});
  writer.copy_to(file.data<std::byte>());
  return Model::from_bytes({file.data<std::byte>(), writer.file_size()}, options, std::make_shared<Tensor>(file));
}

}  // namespace ferrule::delegate
