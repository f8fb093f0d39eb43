// Writes the page of operators from the importers' tables and the back ends' answers.
//
//   operators_page ROOT            fails if ROOT/docs/operators.md is out of date
//   operators_page ROOT --write    rewrites it

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "counterparts.h"
#include "formats/onnx/operators.h"
#include "formats/tflite/operators.h"
#include "placements.h"

namespace ferrule::docs {
namespace {

using Words = std::vector<std::string>;
using Placements = std::vector<Placement>;

constexpr std::string_view kUpdateCommand = "cmake --build --preset test --target update_docs";

constexpr std::string_view kFormats = R"(
The formats lower to one small set of operators, which the back ends run. A model with an operator, attribute or type
that is not supported is refused at load, with a list of the nodes and the reasons.
)";

constexpr std::string_view kPlaces = R"(
## Types and back ends

Where a typical node runs with the default back ends, by the type of its data; "q." is
[quantised](quantization.md). `runtime` needs no compiled: it is a view, shape arithmetic or control flow. `-` means that
the operator is not defined on the type. Unusual options can move a node to `reference`, which runs everything, slowly;
`ferrule inspect` shows where each node of a model runs.
)";

constexpr std::string_view kCounterparts = R"(
## Arm NN layers

The operators that do each layer's work, and the slowest place where one of them runs.
)";

Words split(std::string_view list) {
  Words items;
  const size_t count = list.empty() ? 0 : std::ranges::count(list, ',') + 1;
  while (items.size() < count) items.emplace_back(list_item(list, items.size()));
  return items;
}

std::string join(const Words& words, std::string_view separator) {
  std::string out;
  for (const std::string& word : words) out += text(&word == words.data() ? "" : separator, word);
  return out;
}

std::string table(const Words& titles, const std::vector<Words>& rows) {
  std::string out = text("\n| ", join(titles, " | "), " |\n|", join(Words(titles.size(), "---"), "|"), "|\n");
  for (const Words& row : rows) out += text("| ", join(row, " | "), " |\n");
  return out;
}

std::string paragraph(const Words& names) {
  constexpr size_t kWidth = 120;
  std::string out = "\n";
  for (const std::string& name : names) {
    const std::string item = text("`", name, &name == &names.back() ? "`" : "`,");
    if (out.back() != '\n') out += out.size() - out.rfind('\n') + item.size() > kWidth ? '\n' : ' ';
    out += item;
  }
  return out + "\n";
}

/// Operators, each with a remark that may be empty.
std::string format_section(std::string_view title, const std::vector<Words>& operators) {
  Words plain;
  std::vector<Words> remarked;
  for (const Words& op : operators) {
    if (op[1].empty()) {
      plain.push_back(op[0]);
    } else {
      remarked.push_back({text("`", op[0], "`"), op[1]});
    }
  }
  return text("\n## ", title, "\n\n", operators.size(), " operators, of which those in the table have a remark.\n",
              paragraph(plain), remarked.empty() ? "" : table({"Operator", "Remark"}, remarked));
}

std::string format_sections() {
  std::vector<Words> standard, extensions, built_in, custom;
  for (const onnx::Operator& op : onnx::operators()) {
    (op.name.find('.') == std::string_view::npos ? standard : extensions).push_back({text(op.name), text(op.limits)});
  }
  for (const tflite::OperatorRule& rule : tflite::operator_rules()) {
    (rule.is_custom() ? custom : built_in).push_back({text(rule.name), text(rule.note)});
  }
  return format_section(text("ONNX, up to opset ", onnx::kLatestOpset), standard) +
         format_section("ONNX, other domains", extensions) + format_section("TFLite, built in", built_in) +
         format_section("TFLite, custom", custom);
}

/// An operator's variants share a row where they run in the same places.
std::string placement_table(const Placements& placements) {
  Words titles{"Operator"};
  for (const TypeColumn& column : kTypeColumns) titles.emplace_back(column.title);
  std::vector<Words> rows;
  for (const Placement& first : placements) {
    const auto is_alike = [&](const Placement& other) { return other.op == first.op && other.places == first.places; };
    if (&*std::ranges::find_if(placements, is_alike) != &first) continue;
    Words variants;
    for (const Placement& other : placements) {
      if (is_alike(other) && !other.variant.empty()) variants.push_back(other.variant);
    }
    Words& row = rows.emplace_back(Words{text("`", first.op, "`", variants.empty() ? "" : " ", join(variants, ", "))});
    row.insert(row.end(), first.places.begin(), first.places.end());
  }
  return table(titles, rows);
}

/// An operator named without a variant stands for those of its variants that are defined on the type.
std::string slowest_place(const Placements& placements, const Words& operators, size_t column) {
  std::string slowest(operators.empty() ? "" : kRuntime);
  for (const std::string& name : operators) {
    bool exists = false;
    bool defined = false;
    for (const Placement& row : placements) {
      if (name != row.op && name != text(row.op, " ", row.variant)) continue;
      exists = true;
      if (row.places[column] == kNotDefined) continue;
      defined = true;
      slowest = slower(slowest, row.places[column]);
    }
    require(exists, "there is no operator '", name, "'");
    if (!defined) slowest = kNotDefined;
  }
  return slowest;
}

std::string counterpart_table(std::string_view title, std::span<const Counterpart> counterparts,
                              const Placements& placements) {
  std::vector<Words> rows;
  for (const Counterpart& counterpart : counterparts) {
    const Words operators = split(counterpart.operators);
    for (const std::string& name : split(counterpart.names)) {
      rows.push_back({name, text(counterpart.operators), slowest_place(placements, operators, kFloatColumn),
                      slowest_place(placements, operators, kInt8Column), text(counterpart.note)});
    }
  }
  std::ranges::sort(rows);
  return table({text(title), "Operators", text(kTypeColumns[kFloatColumn].title), text(kTypeColumns[kInt8Column].title),
                "Remark"},
               rows);
}

std::string page(const Placements& placements) {
  return text("# Operators\n\nThis page is generated, and a test checks it. To update it: `", kUpdateCommand, "`.\n",
              kFormats, format_sections(), kPlaces, placement_table(placements), kCounterparts,
              counterpart_table("Layer", arm_nn_layers(), placements), "\n## Compute Library functions\n\n",
              "Without their `NE`, `CL` or `CPP` prefix. The functions named in the remarks are in\n",
              "[`ferrule/detection.h`](../include/ferrule/detection.h).\n",
              counterpart_table("Function", compute_library_functions(), placements));
}

std::string contents_of(const std::filesystem::path& path) {
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

void require_every_operator(const std::filesystem::path& sources, const Placements& placements) {
  constexpr std::string_view kDefinition = "\nFERRULE_DEFINE_OP";
  for (const auto& file : std::filesystem::directory_iterator(sources)) {
    const std::string source = contents_of(file.path());
    for (size_t at = 0; (at = source.find(kDefinition, at)) != std::string::npos;) {
      at = source.find('(', at) + 1;
      const std::string op = source.substr(at, source.find(')', at) - at);
      require(std::ranges::count(placements, op, &Placement::op) > 0, op,
              " needs a sample in docs/generator/placements.cpp");
    }
  }
}

void run(const Words& arguments) {
  const bool writes = arguments.size() == 2 && arguments[1] == "--write";
  require(writes || arguments.size() == 1, "usage: operators_page ROOT [--write]");
  const std::filesystem::path root = arguments[0];
  const std::filesystem::path path = root / "docs/operators.md";
  const Placements placements = find_placements();
  require_every_operator(root / "src/ops", placements);
  const std::string current = page(placements);
  if (writes) std::ofstream(path) << current;
  require(contents_of(path) == current, path.string(), " is out of date; run: ", kUpdateCommand);
}

}  // namespace
}  // namespace ferrule::docs

int main(int argc, char** argv) try {
  ferrule::docs::run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
