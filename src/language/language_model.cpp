#include "base/fail.h"
#include "base/public_call.h"
#include "base/thread_pool.h"
#include "language/model_impl.h"
#include "language/ports.h"

namespace ferrule {

LanguageModel::Impl::Impl(std::string file, const LanguageOptions& options)
    : path(std::move(file)),
      options_(options),
      loading_{.limits = options.limits},
      source_(std::make_shared<ModelFiles>(path, std::nullopt, std::nullopt, thread_count(options.threads)), loading_) {
  decoder = std::make_unique<language::Decoder>(source_, options_);
  source_.files()->end_load();
}

void LanguageModel::Impl::widen_cache() {
  options_.cache = DataType::Float32;
  decoder = std::make_unique<language::Decoder>(source_, options_);
}

void LanguageModel::Impl::check(std::span<const Token> some) const {
  for (const Token token : some) {
    require(token >= 0 && token < decoder->vocabulary, "token ", token, " is outside the vocabulary of ",
            decoder->vocabulary);
  }
}

std::span<const float> LanguageModel::Impl::feed(std::span<const Token> more, int64_t wanted) {
  // A piece's activations stay in the outer caches, and its rows are enough to repay reading the weights.
  constexpr int64_t kPieceTokens = 192;
  require(!more.empty(), "there are no tokens to feed");
  check(more);
  const auto before = std::ssize(tokens);
  require(before + std::ssize(more) <= decoder->context.value_or(INT64_MAX), "the context is full: it holds ", before,
          " tokens of at most ", decoder->context.value_or(0), ", and cannot take ", more.size(), " more");
  // The caller may pass a part of `tokens`, which growing would move.
  const bool is_own = std::less_equal()(tokens.data(), more.data()) && std::less()(more.data(), tokens.data() + before);
  const ptrdiff_t offset = is_own ? more.data() - tokens.data() : 0;
  tokens.resize(before + more.size());
  std::copy_n(is_own ? &tokens[offset] : more.data(), more.size(), &tokens[before]);
  try {
    while (true) {
      const std::span<const Token> left = std::span(tokens).subspan(decoder->length());
      const bool is_last = std::ssize(left) < kPieceTokens + kPieceTokens / 2;
      const auto logits = is_last ? decoder->run(left, wanted) : decoder->run(left.first(kPieceTokens), 1);
      if (!logits) {
        widen_cache();
      } else if (is_last) {
        return *logits;
      }
    }
  } catch (...) {
    cut(before);
    throw;
  }
}

void LanguageModel::Impl::cut(int64_t length) {
  tokens.resize(length);
  decoder->cut(length);
}

LanguageModel::LanguageModel(const std::string& path, const LanguageOptions& options) {
  const std::string file = public_call(path, [&] { return language::find_decoder_file(path); });
  impl_ = public_call(file, [&] { return std::make_unique<Impl>(file, options); });
}

LanguageModel::LanguageModel(LanguageModel&& other) noexcept = default;
LanguageModel& LanguageModel::operator=(LanguageModel&& other) noexcept = default;
LanguageModel::~LanguageModel() = default;

int64_t LanguageModel::vocabulary() const { return impl_->decoder->vocabulary; }
std::optional<int64_t> LanguageModel::context() const { return impl_->decoder->context; }
const std::vector<Token>& LanguageModel::tokens() const { return impl_->tokens; }

std::span<const float> LanguageModel::feed(ListView<Token> tokens) {
  return public_call(impl_->path, [&] { return impl_->feed(tokens, 1); });
}

void LanguageModel::cut(int64_t length) {
  require(length >= 0 && length <= std::ssize(tokens()), "cannot cut ", tokens().size(), " tokens back to ", length);
  impl_->cut(length);
}

std::vector<Token> LanguageModel::generate(ListView<Token> prompt, const GenerationOptions& options,
                                           const std::function<bool(Token)>& on_token) {
  Generation generation(*this, prompt, options);
  std::vector<Token> made;
  while (const std::optional<Token> token = generation.next()) {
    made.push_back(*token);
    if (on_token && !on_token(*token)) break;
  }
  return made;
}

}  // namespace ferrule
