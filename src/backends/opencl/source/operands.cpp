#include "source/operands.h"

#include <algorithm>

namespace ferrule::opencl {
namespace {

/// How four columns lie in memory.
enum class Access : uint8_t { Aligned, Repeated, Scattered };

Access access_for(const Place& place, const std::vector<Run>& rows, const std::vector<Run>& columns) {
  if (columns.empty()) return Access::Repeated;
  const auto [size, stride] = columns.front();
  const bool is_only_run = columns.size() == 1;
  if (stride == 0 && (size % 4 == 0 || is_only_run)) return Access::Repeated;
  const auto is_aligned = [](const Run& run) { return run.stride % 4 == 0; };
  const bool aligned = stride == 1 && (size % 4 == 0 || (is_only_run && place.padded)) &&
                       place.view.offset() % 4 == 0 && std::ranges::all_of(rows, is_aligned) &&
                       std::all_of(columns.begin() + 1, columns.end(), is_aligned);
  return aligned ? Access::Aligned : Access::Scattered;
}

/// The distance to index `i`. Only a tensor that is broadcast or permuted has several runs, and so has to divide.
std::string distance_formula(const std::string& prefix, std::vector<Run> runs, Parameters& parameters) {
  if (runs.empty()) runs.push_back({1, 0});
  std::string index = "(i)";
  std::string sum;
  for (size_t k = 0; k + 1 < runs.size(); ++k) {
    const std::string size = parameters.add_int(text(prefix, "_size", k), runs[k].size);
    sum += text(index, " % ", size, " * ", parameters.add_int(text(prefix, "_stride", k), runs[k].stride), " + ");
    index += " / " + size;
  }
  return text(sum, index, " * ", parameters.add_int(prefix + "_stride", runs.back().stride));
}

std::string declare(const std::string& name, const Place& place, size_t split, bool is_written,
                    Parameters& parameters) {
  const Tensor& view = place.view;
  const std::vector<Run> rows = runs_of(view, 0, split);
  const std::vector<Run> columns = runs_of(view, split, view.rank());
  Access access = access_for(place, rows, columns);
  if (is_written && access == Access::Repeated) access = Access::Scattered;

  parameters.add_pointer(name, place, is_written);
  std::string macros;
  const auto define = [&](std::string_view suffix, const auto&... parts) {
    macros += text("#define ", name, suffix, " ", parts..., "\n");
  };
  define("_ROW(i)", "(", name, "_offset + ", distance_formula(name + "_row", rows, parameters), ")");
  if (columns.size() > 1 || access == Access::Scattered) {
    define("_COLUMN(i)", "(", distance_formula(name + "_column", columns, parameters), ")");
  } else {
    define("_COLUMN(i)", access == Access::Aligned ? "(i)" : "0");
  }
  if (access == Access::Scattered) parameters.add_int(name + "_columns", product(view.shape(), split, view.rank()));

  const std::string_view way = std::array{"ALIGNED", "REPEATED", "SCATTERED"}[static_cast<size_t>(access)];
  const std::string_view type = stored_type(view.data_type());
  define(is_written ? "_STORE" : "_LOAD", is_written ? "STORE_" : "LOAD_", way);
  define(is_written ? "_WRITE" : "_READ", is_written ? "write_" : "read_", type);
  define(is_written ? "_WRITE4" : "_READ4", is_written ? "write4_" : place.is_image ? "read4_texel_" : "read4_", type);
  define("_LANES", lanes_type(view.data_type()));
  return macros;
}

std::string meaning_formula(const std::string& name, const ElementType& type, Reading reading, Parameters& parameters) {
  if (reading == Reading::Stored || is_float(type)) return "(v)";
  const Quantization* quantization = type.quantization();
  const int32_t zero_point = quantization ? quantization->zero_points[0] : 0;
  if (reading == Reading::Centered) {
    return zero_point == 0 ? "(v)" : text("((v) - ", parameters.add_int(name + "_zero_point", zero_point), ")");
  }
  if (!quantization) return "convert_float4(v)";
  const std::string scale = parameters.add_float(name + "_scale", quantization->scales[0]);
  return text("dequantize(v, ", scale, ", ", parameters.add_int(name + "_zero_point", zero_point), ")");
}

}  // namespace

std::vector<Run> runs_of(const Tensor& view, size_t begin, size_t end) {
  std::vector<Run> runs;
  for (size_t axis = end; axis-- > begin;) {
    const Run run{view.shape()[axis], view.strides()[axis]};
    if (run.size == 1) continue;
    if (!runs.empty() && run.stride == runs.back().size * runs.back().stride) {
      runs.back().size *= run.size;
    } else {
      runs.push_back(run);
    }
  }
  return runs;
}

int32_t narrow(int64_t number) {
  // With room to spare, since a grid is rounded up.
  constexpr int64_t kLimit = INT32_MAX - (1 << 20);
  if (number > kLimit || number < -kLimit) fail("the kernels count in 32 bits, which cannot hold ", number);
  return static_cast<int32_t>(number);
}

void Parameters::declare(const std::string& type, const std::string& name) {
  declarations += text(declarations.empty() ? "" : ", ", type, " ", name);
  names += text(names.empty() ? "" : ", ", name);
}

std::string Parameters::add_int(const std::string& name, int64_t value) {
  declare("int", name);
  arguments.emplace_back(narrow(value));
  return name;
}

std::string Parameters::add_float(const std::string& name, float value) {
  declare("float", name);
  arguments.emplace_back(value);
  return name;
}

void Parameters::add_pointer(const std::string& name, const Place& place, bool is_written) {
  const DataType type = place.view.data_type();
  const std::string pointer = text(is_written ? "global " : "global const ", stored_type(type), "* restrict");
  declare(place.is_image ? "read_only image1d_buffer_t" : pointer, name);
  declare("int", name + "_offset");
  arguments.emplace_back(Pointer{place.block, place.view.offset(), bit_width(type) / 8});
}

std::string_view stored_type(DataType type) {
  switch (type) {
    case DataType::Float32: return "float";
    case DataType::Float16: return "half";
    case DataType::BFloat16: return "bfloat";
    case DataType::Int8: return "char";
    case DataType::Bool:
    case DataType::UInt8: return "uchar";
    case DataType::Int16: return "short";
    case DataType::UInt16: return "ushort";
    case DataType::Int32: return "int";
    case DataType::Int64: return "long";
    default: return {};
  }
}

std::string lanes_type(DataType type) { return is_float(type) ? "float4" : type == DataType::Int64 ? "long4" : "int4"; }

std::string declare_input(const std::string& name, const Place& place, size_t split, Reading reading,
                          Parameters& parameters) {
  const std::string macros = declare(name, place, split, false, parameters);
  return text(macros, "#define ", name, "_MEANING(v) ", meaning_formula(name, place.type(), reading, parameters), "\n");
}

std::string declare_output(const std::string& name, const Place& place, size_t split, Parameters& parameters) {
  return declare(name, place, split, true, parameters);
}

}  // namespace ferrule::opencl
