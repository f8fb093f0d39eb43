#pragma once

#include <functional>

#include "base/regex.h"
#include "ferrule/objects.h"
#include "ops/shared.h"
#include "ops/term.h"

// Operators that make or read strings, which exist only in a run: see tensor/objects.h. Moving strings about needs none
// of these.
namespace ferrule {

/// The strings at the input's positions in a list. A position may count from the end.
struct PickStrings {
  Shared<std::vector<std::string>> list;
  static constexpr OpKind kKind = OpKind::Random;
  FERRULE_OP(PickStrings, list);
};

/// Writes numbers in decimal, with 8 digits for a float, or reads them.
struct CastStrings {
  DataType to{};
  static constexpr OpKind kKind = OpKind::Random;
  FERRULE_OP(CastStrings, to);
};

/// Of two broadcast tensors.
struct JoinStrings {
  static constexpr OpKind kKind = OpKind::Random;
  FERRULE_OP(JoinStrings);
};

struct ChangeCase {
  bool upper = false;
  static constexpr OpKind kKind = OpKind::Random;
  FERRULE_OP(ChangeCase, upper);
};

/// Whether the whole of each string matches.
struct MatchStrings {
  Shared<Regex> pattern;
  static constexpr OpKind kKind = OpKind::Random;
  FERRULE_OP(MatchStrings, pattern);
};

/// Gives the pieces of a string.
using Splitter = std::function<std::vector<std::string_view>(std::string_view)>;

/// With only strings for an input, the int64 count of each one's pieces. With a width too, the pieces along a new last
/// axis, and `padding` after them.
struct SplitStrings {
  Shared<Splitter> splitter;
  std::string padding;
  static constexpr OpKind kKind = OpKind::Random;
  FERRULE_OP(SplitStrings, splitter, padding);
};

/// A constant of any type. One of strings has to be made in each run.
Term any_constant(Graph& graph, const Tensor& tensor);
/// Gathers from a constant vector of any type.
Term pick(const Tensor& vector, Term positions);
/// As Term::cast and BinaryKind::Equal, for strings too.
Term any_cast(Term x, const ElementType& type);
Term any_equal(Term a, Term b);

}  // namespace ferrule
