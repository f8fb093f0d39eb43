#include "ops/lookup.h"

#include <bit>
#include <cmath>

#include "base/budget.h"
#include "graph/define_op.h"
#include "ops/strings.h"

namespace ferrule {
namespace {

std::vector<std::string> keys_of_numbers(const Tensor& tensor) {
  Ints words;
  if (is_real(tensor.type())) {
    for (const double x : reals(tensor)) words.push_back(std::bit_cast<int64_t>(std::isnan(x) ? NAN : x + 0.0));
  } else {
    words = integers(tensor);
  }
  std::vector<std::string> keys;
  for (const int64_t& word : words) keys.emplace_back(reinterpret_cast<const char*>(&word), sizeof(word));
  return keys;
}

}  // namespace

void Lookup::infer(Inference& in) const { in.output(DataType::Int64, in.input(0).shape); }

void Lookup::evaluate(const Evaluation& io) const {
  const Tensor& x = io.input(0);
  const bool has_strings = x.type() == DataType::String;
  std::vector<std::string> wanted;
  if (has_strings) {
    for (const int64_t handle : integers(x)) wanted.emplace_back(io.objects->string(handle));
  } else {
    wanted = keys_of_numbers(x);
  }
  Ints positions;
  for (const std::string& key : wanted) {
    const auto found = keys->find(key);
    if (is_strict && found == keys->end()) {
      fail("the category '", has_strings ? key : text(integers(x)[positions.size()]), "' is not known");
    }
    positions.push_back(found == keys->end() ? -1 : found->second);
  }
  store(io.output(), positions);
}

Term positions_among(const Tensor& keys, Term x, bool is_strict) {
  const bool has_strings = keys.type() == DataType::String;
  require(has_strings == (x.type() == DataType::String) && is_real(keys.type()) == is_real(x.type()), "the keys are ",
          keys.type(), ", but the input is ", x.type());
  Vocabulary vocabulary;
  int64_t position = 0;
  for (std::string& key : has_strings ? strings_of(keys) : keys_of_numbers(keys))
    vocabulary[std::move(key)] = position++;
  return x.then(Lookup{std::move(vocabulary), is_strict});
}

Term look_up(const Tensor& keys, const Tensor& values, Term x, Term fallback) {
  require(keys.size() == values.size(), "there are ", keys.size(), " keys and ", values.size(), " values");
  if (keys.size() == 0) return fallback.expand(x.sizes());
  const Term positions = positions_among(keys, x);
  return positions.binary(BinaryKind::Less, 0).select(fallback, pick(values.reshape({values.size()}), positions));
}

void Ngrams::add(std::span<const int64_t> tokens, int64_t column) {
  int64_t node = 0;
  for (const int64_t token : tokens) {
    const auto [edge, is_new] = edges.try_emplace({node, token}, std::ssize(columns));
    if (is_new) columns.push_back(-1);
    node = edge->second;
  }
  columns[node] = column;
}

void CountNgrams::infer(Inference& in) const {
  require(in.input(0).type == DataType::Int64 && in.input(0).rank() == 2, "the tokens must be a matrix of int64");
  in.output(DataType::Float32, {in.input(0).shape[0], width});
}

void CountNgrams::evaluate(const Evaluation& io) const {
  const Ints tokens = integers(io.input(0));
  const int64_t length = io.input(0).shape()[1];
  const int64_t longest_stride = std::min(max_skip, length) + 1;
  spend_folding(static_cast<double>(tokens.size()) * static_cast<double>(longest_stride));
  auto* counts = io.output().data<float>();
  std::fill_n(counts, io.output().size(), 0);
  for (int64_t start = 0; start < std::ssize(tokens); ++start) {
    const int64_t row = start / length;
    io.may_stop_after(longest_stride);
    for (int64_t stride = 1; stride <= longest_stride; ++stride) {
      for (int64_t at = start, node = 0; at < (row + 1) * length; at += stride) {
        const auto edge = ngrams->edges.find({node, tokens[at]});
        if (edge == ngrams->edges.end()) break;
        node = edge->second;
        // A single token is the same at every stride.
        if (ngrams->columns[node] >= 0 && (at > start || stride == 1)) ++counts[row * width + ngrams->columns[node]];
      }
    }
  }
}

FERRULE_DEFINE_OP_ON_OBJECTS(Lookup);
FERRULE_DEFINE_OP(CountNgrams);

}  // namespace ferrule
