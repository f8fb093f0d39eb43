#include "files/text_tensor.h"

#include <charconv>
#include <cmath>
#include <iterator>
#include <limits>
#include <optional>

#include "conversion.h"
#include "files/text.h"
#include "port_shapes.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

/// With brackets and quotes, so that a printed array, a C initialiser or a spreadsheet's export reads too.
constexpr std::string_view kSeparators = " \t,:;|[]{}\"";

template <class Number>
std::optional<Number> parse(std::string_view token) {
  if (token.starts_with('+') && !token.starts_with("+-")) token.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(token.data(), token.data() + token.size(), number);
  const std::string_view rest = token.substr(end - token.data());
  const bool is_whole_token = rest.empty() || (rest == "f" && std::is_floating_point_v<Number>);
  return error == std::errc{} && is_whole_token ? std::optional(number) : std::nullopt;
}

double parse_real(std::string_view token) {
  constexpr size_t kLongestShown = 30;
  const std::optional<double> number = parse<double>(token);
  if (!number) fail("'{}' is not a number", printable(token.substr(0, kLongestShown)));
  return *number;
}

/// NumPy's savetxt writes even integers as 1.2e+01.
int64_t parse_integer(std::string_view token, const ElementType& type) {
  const DataType stored = type.data_type();
  const int bits = stored == DataType::Bool ? 1 : bit_width(stored);
  const bool is_signed = name_of(stored).starts_with("int");
  const int64_t highest = std::numeric_limits<int64_t>::max() >> std::max(0, 63 - bits + (is_signed ? 1 : 0));
  const int64_t lowest = is_signed ? -highest - 1 : 0;

  std::optional<int64_t> number = parse<int64_t>(token);
  if (const double real = parse_real(token); !number && std::fabs(real) < 0x1p63) {
    if (real != std::trunc(real)) {
      fail("{} is not an integer{}", token,
           type.quantization() ? "; to have real numbers quantised, use execute-network -q or a .npy file" : "");
    }
    number = static_cast<int64_t>(real);
  }
  if (!number || *number < lowest || *number > highest)
    fail("{} is not from {} to {}, as {} is", token, lowest, highest, name_of(stored));
  return *number;
}

/// Without a comment, and without the `NAME, TYPE : ` that starts a file which ExecuteNetwork wrote.
std::string_view numbers_in(std::string_view line, std::string_view heading) {
  if (const size_t at = line.find(heading); at != std::string_view::npos) line.remove_prefix(at + heading.size());
  // A spreadsheet's #DIV/0! is no comment.
  line = line == "#" ? "" : line.substr(0, line.find("# "));
  if (trimmed(line, " \t,;").find(';') != std::string_view::npos && line.find(',') != std::string_view::npos) {
    fail("it has both commas and semicolons: write decimals with a point");
  }
  return line;
}

/// A string on each line. The first free size is whatever that makes it.
Tensor strings_for(const Port& port, std::vector<std::string> lines) {
  Shape shape = port.shape ? smallest_shape(port) : Shape{std::ssize(lines)};
  for (size_t axis = 0; port.shape && axis < shape.size(); ++axis) {
    if ((*port.shape)[axis].size != Axis::kFree) continue;
    shape[axis] = std::ssize(lines) / std::max<int64_t>(element_count(shape), 1);
    break;
  }
  if (element_count(shape) != std::ssize(lines))
    fail("there are {} lines, but '{}' is {}", lines.size(), port.name, describe(port));
  return string_tensor(shape, std::move(lines));
}

}  // namespace

Tensor decode_text_tensor(std::string_view bytes, const Port& port, Numbers numbers) {
  if (port.type == DataType::String) return strings_for(port, decode_lines(bytes));
  const DataType stored = port.type.data_type();
  const bool reads_reals = is_float(stored) || (numbers == Numbers::Real && is_real(port.type));
  const Tensor values(reads_reals ? DataType::Float64 : DataType::Int64, smallest_shape(port));

  const std::vector<std::string> lines = decode_lines(bytes);
  const std::string heading =
      fmt::format(", {} : ", armnn_name_of(reads_reals && !is_float(stored) ? DataType::Float32 : stored));
  int64_t count = 0;
  size_t last_line = 1;
  for (size_t k = 0; k < lines.size(); ++k) {
    try {
      for (const std::string_view token : tokens_of(numbers_in(lines[k], heading), kSeparators)) {
        if (count <= values.size()) last_line = k + 1;
        const bool fits = count++ < values.size();
        if (reads_reals) {
          const double number = parse_real(token);
          if (fits) values.data<double>()[count - 1] = number;
        } else {
          const int64_t number = parse_integer(token, port.type);
          if (fits) values.data<int64_t>()[count - 1] = number;
        }
      }
    } catch (const Error& error) {
      fail("line {}: {}", k + 1, error.what());
    }
  }
  if (count != values.size()) {
    fail("line {}: {}: there are {} numbers, but '{}' is {}, which has {}{}", last_line,
         count < values.size() ? "the file ends early" : "the surplus starts here", count, port.name, describe(port),
         values.size(), fixed_shape(port) ? "" : " unless you give its shape");
  }
  return reads_reals ? converted(values, port.type) : as_port_type(converted(values, stored), port.type);
}

std::string text_of_elements(const Tensor& tensor, Notation notation) {
  const bool has_floats = is_float(tensor.data_type());
  const Tensor values =
      converted(tensor.reinterpret(tensor.data_type()), has_floats ? DataType::Float64 : DataType::Int64);
  std::string text;
  for (int64_t i = 0; i < values.size(); ++i) {
    if (!has_floats) {
      fmt::format_to(std::back_inserter(text), "{} ", values.data<int64_t>()[i]);
    } else {
      fmt::format_to(std::back_inserter(text), fmt::runtime(notation == Notation::Fixed ? "{:f} " : "{:g} "),
                     values.data<double>()[i]);
    }
  }
  return text;
}

std::string_view armnn_name_of(DataType type) {
  switch (type) {
    case DataType::Float32: return "Float32";
    case DataType::Float16: return "Float16";
    case DataType::BFloat16: return "BFloat16";
    case DataType::UInt8: return "QAsymmU8";
    case DataType::Int8: return "QAsymmS8";
    case DataType::Int16: return "QSymm16";
    case DataType::Int32: return "Signed32";
    case DataType::Int64: return "Signed64";
    case DataType::Bool: return "Boolean";
    default: return name_of(type);
  }
}

}  // namespace ferrule::cli
