#include "source/epilogue.h"

#include <algorithm>
#include <map>

#include "ferrule/ops/elementwise.h"

namespace ferrule::opencl {
namespace {

/// Writes EMIT. Each value is a variable that holds what its type would store, so that a fused chain
/// rounds wherever the separate operators would.
class ChainWriter {
 public:
  ChainWriter(const Frame& frame, Parameters& parameters) : frame_(frame), parameters_(parameters) {}

  std::string write(const Epilogue& epilogue, Reading results) && {
    const Variable& head = add_variable(epilogue.head, epilogue.type);
    assign(head, results == Reading::Real ? from_real("(results)", head) : "(results)");
    for (const auto& [value, place] : epilogue.reads) {
      const Variable& variable = add_variable(value, place.type());
      const std::string name = "in_" + variable.name;
      macros_ += declare_input(name, frame_.apply(place), frame_.split, Reading::Stored, parameters_);
      assign(variable, text("LOAD(", name, ", ROW(", name, ", at_row), at_column)"));
    }
    for (const Node* node : epilogue.chain) {
      const Variable& result = add_variable(&node->output(), node->output().type);
      assign(result, formula(*node, result));
    }
    for (const auto& [value, place] : epilogue.writes) {
      const std::string& variable = variables_.at(value).name;
      const std::string name = "out_" + variable;
      macros_ += declare_output(name, frame_.apply(place), frame_.split, parameters_);
      body_ += text("  STORE(", name, ", ROW(", name, ", at_row), at_column, ", variable, "); \\\n");
    }
    return text(macros_, "#define OUTPUT ", parameters_.declarations, "\n#define EMIT(row, column, results) do { \\\n",
                "  const int at_row = row, at_column = column; \\\n", body_, "} while (0)\n");
  }

 private:
  struct Variable {
    std::string name;
    ElementType type;
    /// The names of parameters, if the type is quantised.
    std::string scale;
    std::string zero_point;
  };

  const Variable& add_variable(const Value* value, const ElementType& type) {
    Variable variable{text("v", variables_.size()), type};
    if (const Quantization* quantization = type.quantization()) {
      variable.scale = parameters_.add_float(variable.name + "_scale", quantization->scales[0]);
      variable.zero_point = parameters_.add_int(variable.name + "_zero_point", quantization->zero_points[0]);
    }
    return variables_[value] = variable;
  }

  void assign(const Variable& variable, const std::string& formula) {
    body_ += text("  const ", lanes_type(variable.type.data_type()), " ", variable.name, " = ", formula, "; \\\n");
  }

  static std::string real(const Variable& x) {
    if (x.type.quantization()) return text("dequantize(", x.name, ", ", x.scale, ", ", x.zero_point, ")");
    return is_float(x.type) ? x.name : text("convert_float4(", x.name, ")");
  }

  static std::string integer(const Variable& x) { return text("convert_long4(", x.name, ")"); }

  static std::string from_real(const std::string& formula, const Variable& to) {
    const DataType type = to.type.data_type();
    if (type == DataType::Float32) return formula;
    if (type == DataType::Float16) return text("round_to_half(", formula, ")");
    if (type == DataType::Bool) return text("-(", formula, " != 0)");
    if (!to.type.quantization()) {
      return text("convert_", lanes_type(type), "(convert_", stored_type(type), "4_sat(without_nan(", formula, ")))");
    }
    const auto [lowest, highest] = range_of(type);
    return text("round_to_stored(", formula, " / ", to.scale, ", ", to.zero_point, ", ", lowest, ", ", highest, ")");
  }

  static std::string from_integer(const std::string& formula, const Variable& to) {
    const DataType type = to.type.data_type();
    if (type == DataType::Bool) return text("-convert_int4(", formula, " != 0)");
    return text("convert_", lanes_type(type), "(convert_", stored_type(type), "4(", formula, "))");
  }

  std::string formula(const Node& node, const Variable& result) {
    const auto input = [&](size_t index) -> const Variable& { return variables_.at(node.input(index)); };
    if (const auto* unary = node.as<Unary>()) {
      const std::string alpha = parameters_.add_float(result.name + "_alpha", unary->alpha);
      const std::string beta = parameters_.add_float(result.name + "_beta", unary->beta);
      return from_real(text(name_of(unary->kind), "(", real(input(0)), ", ", alpha, ", ", beta, ")"), result);
    }
    if (const auto* binary = node.as<Binary>()) {
      const std::string_view function = name_of(binary->kind);
      if (is_real(input(0).type) || is_real(input(1).type)) {
        return from_real(text(function, "(", real(input(0)), ", ", real(input(1)), ")"), result);
      }
      return from_integer(text("Integer", function, "(", integer(input(0)), ", ", integer(input(1)), ")"), result);
    }
    if (node.as<Select>()) {
      if (is_real(result.type)) {
        return from_real(text("(", input(0).name, " != 0 ? ", real(input(1)), " : ", real(input(2)), ")"), result);
      }
      return from_integer(text("(", integer(input(0)), " != 0 ? ", integer(input(1)), " : ", integer(input(2)), ")"),
                          result);
    }
    const bool converts_reals = node.as<Cast>() && (is_real(input(0).type) || is_real(result.type));
    return converts_reals ? from_real(real(input(0)), result) : from_integer(integer(input(0)), result);
  }

  const Frame& frame_;
  Parameters& parameters_;
  std::map<const Value*, Variable> variables_;
  std::string macros_;
  std::string body_;
};

}  // namespace

bool is_elementwise(const Node& node) {
  return node.as<Unary>() || node.as<Binary>() || node.as<Select>() || node.as<Cast>() || node.as<Reinterpret>();
}

bool has_function(const Node& node) {
  const ElementType& type = node.input(0)->type;
  if (node.as<Reinterpret>()) return !is_float(type) && !is_float(node.output().type) && !node.input(0)->constant;
  // The host truncates the exact real number, and a float may have been rounded up to the next integer.
  if (node.as<Cast>() && type.quantization())
    return is_real(node.output().type) || node.output().type == DataType::Bool;
  if (const auto* unary = node.as<Unary>()) {
    // A float holds a narrow integer exactly, but would not wrap round as the integer does.
    const bool is_exact = unary->kind == UnaryKind::Clamp && bit_width(type.data_type()) <= 16;
    return is_real(type) || is_exact || (type == DataType::Bool && unary->kind == UnaryKind::Not);
  }
  const auto* binary = node.as<Binary>();
  if (!binary || is_real(type)) return true;
  using enum BinaryKind;
  return binary->compares() || std::ranges::count(std::array{Add, Sub, Mul, Min, Max, And, Or, Xor}, binary->kind) > 0;
}

std::string declare_epilogue(const Epilogue& epilogue, const Frame& frame, Reading results, Parameters& parameters) {
  return ChainWriter(frame, parameters).write(epilogue, results);
}

Range range_of(DataType type) {
  const int32_t count = 1 << bit_width(type);
  const bool is_signed = type == DataType::Int8 || type == DataType::Int16;
  return is_signed ? Range{-count / 2, count / 2 - 1} : Range{0, count - 1};
}

}  // namespace ferrule::opencl
