#include "formats/tflite/file/records.h"

#include <algorithm>

#include "base/budget.h"
#include "base/fail.h"
#include "formats/port_names.h"
#include "formats/tflite/file/builtin_names.h"
#include "formats/tflite/file/sample_rate.h"
#include "formats/tflite/file/tensors.h"

// Each reader lists its table's fields in the schema's order, which gives their numbers.
namespace ferrule::tflite {
namespace {

constexpr uint32_t kSchemaVersion = 3;

int64_t checked_index(int64_t index, size_t count, std::string_view what) {
  require(index >= 0 && index < static_cast<int64_t>(count), "the file refers to ", what, " ", index, ", but has ",
          count);
  return index;
}

Ints tensor_indices(const FlatTable& table, int field, size_t count, bool optional = false) {
  Ints indices = table.integers(field);
  for (const int64_t index : indices) {
    if (!optional || index != -1) checked_index(index, count, "tensor");
  }
  return indices;
}

/// Large models keep their bytes after the tables, and give an offset and a size. An offset of 1 is a placeholder.
Bytes inner_or_outer_bytes(const FlatTable& table, int inner_field, int offset_field, Bytes file) {
  const auto offset = table.get<uint64_t>(offset_field);
  const auto size = table.get<uint64_t>(offset_field + 1);
  if (offset <= 1) return table.bytes(inner_field);
  require(offset <= file.size() && size <= file.size() - offset, "the file is truncated or damaged: ", size,
          " bytes at offset ", offset, " lie past its end");
  return file.subspan(offset, size);
}

/// An operator that has only its name.
OperatorRecord read_operator_code(const FlatTable& table) {
  enum { kByteCode, kCustomCode, kVersion, kCode };
  // Old files have only the byte, and newer ones saturate it.
  const int64_t code = std::max<int64_t>(table.get<int8_t>(kByteCode), table.integer(kCode));
  const std::string_view name = builtin_name(code);
  if (name == "CUSTOM") {
    return {.name = std::string(table.string(kCustomCode)), .is_custom = true, .version = table.integer(kVersion, 1)};
  }
  return {.name = name.empty() ? text("built-in operator ", code) : std::string(name),
          .version = table.integer(kVersion, 1)};
}

OperatorRecord read_operator(const FlatTable& table, std::span<const OperatorRecord> codes, size_t tensor_count,
                             Bytes file) {
  // clang-format off
  enum { kCodeIndex, kInputs, kOutputs, kOptionsType, kOptions, kCustomOptions, kCustomFormat, kMutating,
         kIntermediates, kLargeOptionsOffset, kLargeOptionsSize, kSecondType, kSecond };
  // clang-format on
  OperatorRecord op = codes[checked_index(table.get<uint32_t>(kCodeIndex), codes.size(), "operator code")];
  op.inputs = tensor_indices(table, kInputs, tensor_count, true);
  op.outputs = tensor_indices(table, kOutputs, tensor_count);
  op.intermediates = tensor_indices(table, kIntermediates, tensor_count, true);
  spend_operator(op.inputs.size() + op.outputs.size() + op.intermediates.size());
  const int second_type = table.get<uint8_t>(kSecondType);
  op.options_type = second_type ? kSecondOptions + second_type : table.get<uint8_t>(kOptionsType);
  op.options = table.table(second_type ? kSecond : kOptions);
  op.custom_options = inner_or_outer_bytes(table, kCustomOptions, kLargeOptionsOffset, file);
  return op;
}

SubgraphRecord read_subgraph(const FlatTable& table, std::span<const OperatorRecord> codes,
                             std::span<const Bytes> buffers, Bytes file) {
  enum { kTensors, kInputs, kOutputs, kOperators };
  const std::vector<FlatTable> tensors = table.tables(kTensors);
  spend_node(tensors.size());  // Tables may be shared, so a small file can list very many.
  SubgraphRecord subgraph{.tensors = read_tensors(tensors, buffers)};
  subgraph.inputs = tensor_indices(table, kInputs, subgraph.tensors.size());
  subgraph.outputs = tensor_indices(table, kOutputs, subgraph.tensors.size());
  for (const FlatTable& op : table.tables(kOperators)) {
    subgraph.operators.push_back(read_operator(op, codes, subgraph.tensors.size(), file));
  }
  return subgraph;
}

SignatureRecord main_signature(const SubgraphRecord& subgraph) {
  const auto ports = [&](const Ints& indices, std::string_view stem) {
    std::vector<NamedTensor> named;
    for (const int64_t index : indices) named.push_back({std::string(subgraph.tensors[index].name), index});
    return with_distinct_names(std::move(named), stem);
  };
  return {.inputs = ports(subgraph.inputs, "input"), .outputs = ports(subgraph.outputs, "output")};
}

SignatureRecord read_signature(const FlatTable& table, std::span<const SubgraphRecord> subgraphs) {
  enum { kInputs, kOutputs, kKey, kTag, kSubgraph };
  enum { kAlias, kTensor };
  const int64_t subgraph = checked_index(table.get<uint32_t>(kSubgraph), subgraphs.size(), "subgraph");
  const auto ports = [&](int field, std::string_view stem) {
    std::vector<NamedTensor> named;
    for (const FlatTable& port : table.tables(field)) {
      named.push_back({std::string(port.string(kAlias)),
                       checked_index(port.get<uint32_t>(kTensor), subgraphs[subgraph].tensors.size(), "tensor")});
    }
    return with_distinct_names(std::move(named), stem);
  };
  return {std::string(table.string(kKey)), subgraph, ports(kInputs, "input"), ports(kOutputs, "output")};
}

/// An entry whose buffer is missing is left out, since it has no bearing on a run.
Metadata read_metadata(const std::vector<FlatTable>& entries, const std::vector<Bytes>& buffers) {
  enum { kName, kBuffer };
  Metadata metadata;
  for (const FlatTable& entry : entries) {
    if (entry.get<uint32_t>(kBuffer) >= buffers.size()) continue;
    const Bytes value = entry.spend(buffers[entry.get<uint32_t>(kBuffer)]);
    metadata.emplace(entry.string(kName), std::string_view(reinterpret_cast<const char*>(value.data()), value.size()));
  }
  return metadata;
}

}  // namespace

ModelRecord read_model(SharedBytes file) {
  enum { kVersion, kCodes, kSubgraphs, kDescription, kBuffers, kMetadataBuffers, kMetadata, kSignatures };
  enum { kBufferData, kBufferOffset };
  const FlatTable root = FlatTable::root_of(file.bytes);
  require(root.get<uint32_t>(kVersion) == kSchemaVersion, "the file has version ", root.get<uint32_t>(kVersion),
          " of the TFLite schema, not ", kSchemaVersion);

  std::vector<OperatorRecord> codes;
  for (const FlatTable& code : root.tables(kCodes)) codes.push_back(read_operator_code(code));
  std::vector<Bytes> buffers;
  for (const FlatTable& buffer : root.tables(kBuffers)) {
    buffers.push_back(inner_or_outer_bytes(buffer, kBufferData, kBufferOffset, file.bytes));
  }

  ModelRecord model{.file = std::move(file)};
  for (const FlatTable& subgraph : root.tables(kSubgraphs)) {
    model.subgraphs.push_back(read_subgraph(subgraph, codes, buffers, model.file.bytes));
  }
  require(!model.subgraphs.empty(), "the model has no subgraph");
  model.signatures.push_back(main_signature(model.subgraphs[0]));
  for (const FlatTable& table : root.tables(kSignatures)) {
    SignatureRecord signature = read_signature(table, model.subgraphs);
    if (!signature.name.empty()) model.signatures.push_back(std::move(signature));
  }
  model.info.entries = read_metadata(root.tables(kMetadata), buffers);
  if (const int64_t rate = declared_sample_rate(model.info.entries))
    model.info.entries.emplace("sample_rate", text(rate));
  model.info.description = root.string(kDescription);
  root.lift_allowance();
  return model;
}

}  // namespace ferrule::tflite
