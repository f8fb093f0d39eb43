#pragma once

#include "backends/plugins/plugin_backend.h"
#include "ferrule/language_model.h"
#include "language/decoder_graph.h"
#include "runtime/model/model_source.h"
#include "runtime/run/execution.h"

namespace ferrule::language {

/// A compiled DecoderGraph, with its KV caches and other states.
class Decoder {
 public:
  Decoder(const ModelSource& source, const LanguageOptions& options);

  /// How many tokens the states hold.
  int64_t length() const { return length_; }
  /// Whether `cut` can stop at any length.
  bool can_cut() const { return can_cut_; }
  /// Goes back to that length, or else to 0.
  void cut(int64_t length);
  /// Adds tokens, and gives the logits for the last `wanted` of them. Gives none if a key or a value is too large for a
  /// cache of float16. Then, or if it fails, the states hold what they did.
  std::optional<std::span<const float>> run(std::span<const Token> tokens, int64_t wanted);

  int64_t vocabulary;
  std::optional<int64_t> context;
  bool has_logits_for_each_token;

 private:
  struct State {
    DecoderGraph::State form;
    Binding now;
    StateKeeper keeper;
    /// For one that grows. Any other is `current`, and a run that cannot update that in place writes `next`.
    std::shared_ptr<void> cache;
    HeldTensor current;
    HeldTensor next;
    bool is_replaced = false;
  };

  void make_room(int64_t length);
  void grow(State& state, int64_t room) const;
  void start_afresh(State& state);
  Binding memory_for_state(size_t index, const Shape& shape);
  bool has_overflowed(const State& state, int64_t end) const;

  ModelBackends backends_;
  Program program_;
  std::optional<Execution> execution_;
  Workspace workspace_;
  UndoLog undo_;
  std::vector<State> states_;
  bool can_cut_ = true;
  int64_t length_ = 0;
  int64_t room_ = 0;
  std::vector<Binding> inputs_;
  Ints tokens_;
  /// For each row that there is room for: its number, and a one.
  Ints counting_;
  Ints ones_;
  HeldTensor logits_;
};

}  // namespace ferrule::language
