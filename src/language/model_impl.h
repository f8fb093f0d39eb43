#pragma once

#include "language/decoder.h"

namespace ferrule {

class [[gnu::visibility("hidden")]] LanguageModel::Impl {
 public:
  Impl(std::string file, const LanguageOptions& options) : path(std::move(file)), decoder(path, options) {}

  /// Fails if one is not in the vocabulary.
  void check(std::span<const Token> some) const;
  /// As LanguageModel::feed, with the logits after each of the last `wanted` tokens.
  std::span<const float> feed(std::span<const Token> more, int64_t wanted);
  void cut(int64_t length);

  const std::string path;
  language::Decoder decoder;
  /// The decoder holds these, or else the first few, if its states could not be cut back.
  std::vector<Token> tokens;
};

}  // namespace ferrule
