#pragma once

#include <functional>

#include "ferrule/ops.h"
#include "ops/term.h"
#include "support/estimate.h"
#include "tensor/types.h"

// Seeded random graphs. A graph grows by motifs: an operator, or a few that a pass or a back end would fuse. Each is
// evaluated as it is added, and is dropped if it is invalid or if too little could be said of its result.
namespace ferrule::testing {

/// Each graph has inputs for this many runs, which differ in the sizes of the free axes.
inline constexpr size_t kRuns = 2;

struct Sample {
  Graph graph;
  std::array<std::vector<Tensor>, kRuns> inputs;
  std::array<Estimates, kRuns> outputs;
};

inline constexpr int kMostMotifs = 7;
/// With a lower limit, a seed gives the first part of the same graph.
Sample generate(uint64_t seed, int most_motifs = kMostMotifs);

/// The size of an axis: in the graph, and in each run.
struct Size {
  Size(int64_t number = 0) : dim(number), runs{number, number} {}

  Dim dim;
  std::array<int64_t, kRuns> runs;
};
using Sizes = std::vector<Size>;

/// What holds throughout a graph.
struct Style {
  /// As in ONNX, windows have transposes round them.
  bool channels_first = false;
  /// Float results and weights pass through a Quantize and a Dequantize, of this type.
  std::optional<DataType> qdq;
  /// The last run's inputs hold a few NaNs and infinities.
  bool non_finite = false;
  /// Large enough for threads to share the work.
  bool large = false;
};

class Generator {
 public:
  explicit Generator(uint64_t seed);
  /// For a nested graph, whose inputs stand for `arguments`.
  Generator(Generator& outer, const Values& arguments);

  /// In [lowest, highest].
  int64_t between(int64_t lowest, int64_t highest);
  float real(double lowest, double highest);
  bool chance(int64_t one_in = 2) { return between(1, one_in) == 1; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  /// Any member of an enum, up to `last`.
  template <class Enum>
  Enum up_to(Enum last) {
    return static_cast<Enum>(between(0, static_cast<int64_t>(last)));
  }
  int64_t axis_of(Term x);
  /// At least one, in ascending order.
  Ints axes_of(Term x);
  /// A count of channels, which tends to lie near a multiple of a vector's width.
  int64_t width();
  /// Fixed, or sometimes free.
  Size size(int64_t lowest, int64_t highest);
  Sizes sizes_of(Term x);
  /// The size of an axis in the run where it is smallest.
  int64_t least(Term x, int64_t axis);

  /// Floats are within `magnitude`, and integers are mostly small.
  Tensor tensor(const ElementType& type, const Shape& shape, double magnitude = 1);
  Term constant(const Tensor& tensor) { return {graph, graph.constant(tensor)}; }
  Term constant(const ElementType& type, const Shape& shape, double magnitude = 1);
  /// A nested graph gets a constant instead, so its sizes must be fixed.
  Term input(const ElementType& type, const Sizes& sizes, double magnitude = 1);
  /// Positions along an axis of `length`, from either end.
  Term indices(const Sizes& sizes, int64_t length);
  /// An earlier value, an input or a constant, of the type and the shape of `x`.
  Term twin(Term x);
  /// The same, or of a shape that broadcasts to that.
  Term partner(Term x);

  /// A type that holds most of the values of `x`.
  ElementType calibrated(Term x, DataType stored);
  /// Adds a node. If its first input is quantised, so is its result, with parameters of its own.
  Term apply(const Op& op, const Values& inputs);
  /// `x`, cast if it is not of a float type.
  Term floats(Term x);
  /// `x`, through a Quantize and a Dequantize if that is the style.
  Term styled(Term x);
  /// Whether no run has a NaN or an infinity in `x`, for sure.
  bool is_finite(Term x);

  /// Adds motifs to the values so far.
  void grow(int64_t motifs);
  /// The latest value that `suits`.
  Term latest(const std::function<bool(Term)>& suits);
  /// Makes a first input, grows, and gives up the graph.
  Sample sample(int most_motifs) &&;

  Graph graph;
  Style style;

 private:
  Term add_input(const ElementType& type, const Sizes& sizes, const std::function<Tensor(const Shape&)>& draw);
  Size free_size(int64_t lowest, int64_t highest);
  Term first_input();
  bool is_fit(Term x);
  bool try_motif();
  void expose_inner_value(size_t first_node);

  uint64_t state_;
  int depth_ = 0;
  std::array<Oracle, kRuns> oracles_;
  std::vector<Term> values_;
  Values outputs_;
};

/// Builds on `x`. It may fail, as shape rules do, if `x` does not suit it.
struct Motif {
  Term (*build)(Generator& g, Term x);
  /// How often it is tried, relative to the others.
  int weight;
};
using Motifs = std::vector<Motif>;

Motifs elementwise_motifs();
Motifs movement_motifs();
Motifs layer_motifs();
Motifs sequence_motifs();

/// One of the functions that follow a layer, as an operator or as exporters spell it out.
Term activation(Generator& g, Term x);

}  // namespace ferrule::testing
