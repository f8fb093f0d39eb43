#pragma once

#include "language/decoder.h"

namespace ferrule {

class [[gnu::visibility("hidden")]] LanguageModel::Impl {
 public:
  Impl(std::string file, const LanguageOptions& options);

  /// Fails if one is not in the vocabulary.
  void check(std::span<const Token> some) const;
  /// As LanguageModel::feed, with the logits after each of the last `wanted` tokens.
  std::span<const float> feed(std::span<const Token> more, int64_t wanted);
  void cut(int64_t length);

  const std::string path;
  std::unique_ptr<language::Decoder> decoder;
  /// The decoder holds these, or else the first few, if its states could not be cut back.
  std::vector<Token> tokens;

 private:
  /// Compiles the model again with a cache of float32, which is empty.
  void widen_cache();

  LanguageOptions options_;
  LoadOptions loading_;
  ModelSource source_;
};

}  // namespace ferrule
