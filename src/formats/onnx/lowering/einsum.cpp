#include <algorithm>
#include <cctype>

#include "formats/onnx/operators.h"

// An equation becomes transposes, sums and one matrix product for each operand after the first.
namespace ferrule::onnx {
namespace {

/// A letter for each axis. The axes under an ellipsis get digits, counted from the last so that they broadcast.
using Labels = std::string;

constexpr std::string_view kEllipsis = "...";
constexpr std::string_view kEllipsisLabels = "76543210";

bool has(std::string_view labels, char label) { return labels.find(label) != std::string_view::npos; }

/// Those of `labels` that are among `others`, or that are not.
Labels among(Labels labels, std::string_view others, bool wanted = true) {
  std::erase_if(labels, [&](char label) { return has(others, label) != wanted; });
  return labels;
}

Labels outside(Labels labels, std::string_view others) { return among(std::move(labels), others, false); }

struct Operand {
  Term x;
  Labels labels;

  Dim size_of(char label) const { return x->shape[labels.find(label)]; }

  Ints axes_of(const Labels& some) const {
    Ints axes;
    for (const char label : some) axes.push_back(static_cast<int64_t>(labels.find(label)));
    return axes;
  }

  /// With its axes in this order, and one of size 1 for each label that it lacks.
  Term arranged(const Labels& order) const {
    return x.transpose(axes_of(among(order, labels))).unsqueeze(Operand{{}, order}.axes_of(outside(order, labels)));
  }

  /// Takes the diagonal wherever a label repeats, and sums over the axes that are not `needed`.
  void reduce_to(const Labels& needed) {
    for (int64_t axis = std::ssize(labels) - 1; axis >= 0; --axis) {
      const auto first = static_cast<int64_t>(labels.find(labels[axis]));
      if (first == axis) continue;
      const auto positions = [&](int64_t a) { return x.size(a).range().with_trailing_axes(x.rank() - a); };
      const Term diagonal = positions(first).binary(BinaryKind::Equal, positions(axis)).select(x, x.scalar(0));
      x = diagonal.reduce(ReduceKind::Sum, {axis}).squeeze({axis});
      labels.erase(axis, 1);
    }
    const Ints summed = axes_of(outside(labels, needed));
    x = x.reduce(ReduceKind::Sum, summed).squeeze(summed);
    labels = among(labels, needed);
  }
};

/// The product of two operands, summed over the labels that are not `needed` afterwards.
Operand contract(Operand a, Operand b, const Labels& needed) {
  // A size of 1 broadcasts, so each operand can be summed over such a label by itself.
  Labels paired = among(a.labels, b.labels);
  std::erase_if(paired, [&](char label) { return a.size_of(label) == 1 || b.size_of(label) == 1; });
  a.reduce_to(needed + paired);
  b.reduce_to(needed + paired);
  const Labels shared = among(a.labels, b.labels);
  const Labels batch = among(shared, needed);
  const Labels inner = outside(shared, needed);
  const Labels rows = outside(a.labels, shared);
  const Labels columns = outside(b.labels, shared);
  const Labels labels = batch + rows + columns;
  if (inner.empty()) return {a.arranged(labels) * b.arranged(labels), labels};

  const int64_t first = std::ssize(batch);
  const auto matrices = [&](const Operand& operand, const Labels& down, const Labels& across) {
    const int64_t middle = first + std::ssize(down);
    return operand.arranged(batch + down + across).flatten(middle, middle + std::ssize(across)).flatten(first, middle);
  };
  const Term y = matrices(a, rows, inner).matmul(matrices(b, inner, columns)).cast(a.x.type());
  if (rows.size() == 1 && columns.size() == 1) return {y, labels};
  const auto sizes = [&](const Operand& operand, const Labels& some) {
    return operand.x.sizes().gather(0, y.ints(operand.axes_of(some)));
  };
  return {y.reshape(y.sizes(0, first).concat(0, {sizes(a, rows), sizes(b, columns)})), labels};
}

/// An ellipsis stands for `ellipsis_rank` axes.
Labels parse_labels(std::string_view term, size_t ellipsis_rank) {
  Labels labels(term);
  const size_t dots = labels.find(kEllipsis);
  if (dots != Labels::npos) labels.erase(dots, kEllipsis.size());
  require(std::ranges::all_of(labels, [](unsigned char label) { return std::isalpha(label) != 0; }), "'", term,
          "' is not a list of letters with at most one ellipsis");
  if (dots != Labels::npos) labels.insert(dots, kEllipsisLabels.substr(kEllipsisLabels.size() - ellipsis_rank));
  return labels;
}

/// Without an arrow, the output has the ellipsis and then, in alphabetical order, the letters that occur once.
std::string implicit_output(const Labels& all) {
  Labels once = outside(all, kEllipsisLabels);
  std::erase_if(once, [&](char label) { return std::ranges::count(all, label) > 1; });
  std::ranges::sort(once);
  return text(kEllipsis, once);
}

Term lower_einsum(Lowering& node) {
  std::string equation(node.string("equation"));
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string terms = equation.substr(0, arrow) + ",";
  require(std::cmp_equal(std::ranges::count(terms, ','), node.input_count()), "'", equation, "' does not have ",
          node.input_count(), " operands");

  std::vector<Operand> operands;
  Labels all;
  for (size_t k = 0; k < node.input_count(); ++k) {
    const Term x = node.input(k);
    const std::string_view term = list_item(terms, k);
    const Labels labels = parse_labels(term, x.rank() - std::min(parse_labels(term, 0).size(), x.rank()));
    require(labels.size() == x.rank(), "'", term, "' does not suit shape ", x->shape);
    operands.push_back({x, labels});
    all += labels;
  }
  const Labels broadcast = among(Labels(kEllipsisLabels), all);
  const Labels output =
      parse_labels(arrow == Labels::npos ? implicit_output(all) : equation.substr(arrow + 2), broadcast.size());
  require(outside(output, all).empty(), "the output of '", equation, "' has a letter that no operand has");

  Operand result = operands[0];
  for (size_t k = 1; k < operands.size(); ++k) {
    Labels needed = output;
    for (size_t later = k + 1; later < operands.size(); ++later) needed += operands[later].labels;
    result = contract(result, operands[k], needed);
  }
  result.reduce_to(output);
  return result.arranged(output);
}

constexpr Operator kOperators[] = {{"Einsum", lower_einsum}};

}  // namespace

std::span<const Operator> einsum_operators() { return kOperators; }

}  // namespace ferrule::onnx
