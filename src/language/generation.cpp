#include <algorithm>

#include "base/fail.h"
#include "base/public_call.h"
#include "language/model_impl.h"
#include "language/sampler.h"

namespace ferrule {
namespace {

/// What followed the last time that the text ended as it does now: Saxena, "Prompt lookup decoding" (2023).
std::span<const Token> look_up_draft(std::span<const Token> text, int64_t most) {
  // Shorter matches are right too seldom to repay the extra rows.
  constexpr int64_t kMatch = 3;
  for (int64_t end = std::ssize(text) - 1; end >= kMatch && most > 0; --end) {
    if (!std::ranges::equal(text.subspan(end - kMatch, kMatch), text.last(kMatch))) continue;
    return text.subspan(end, std::min(most, std::ssize(text) - end));
  }
  return {};
}

}  // namespace

/// A run reads the last token and a draft of the next few. A token is sampled after each in turn, as it would have been
/// without the draft, for as long as the draft agrees.
class [[gnu::visibility("hidden")]] Generation::Impl {
 public:
  Impl(LanguageModel::Impl & model, std::span<const Token> prompt, const GenerationOptions& options)
      : model(model),
        sample_(options),
        stop_(options.stop),
        text_(prompt.begin(), prompt.end()),
        given_(text_.size()),
        left_(options.max_tokens.value_or(INT64_MAX)),
        drafts_(options.drafts && model.decoder->can_cut() && model.decoder->has_logits_for_each_token) {
    require(!prompt.empty(), "the prompt has no tokens");
    require(left_ >= 0, "max_tokens must be 0 or more, not ", left_);
    model.check(prompt);
    check_room();
  }

  std::optional<Token> next() {
    if (given_ == text_.size() && left_ > 0) advance();
    return given_ < text_.size() ? std::optional(text_[given_++]) : std::nullopt;
  }

  LanguageModel::Impl& model;

 private:
  /// With the last token, these fill one tile and two of the microkernels.
  static constexpr int64_t kShortDraft = 3;
  static constexpr int64_t kLongDraft = 7;

  int64_t room() const { return model.decoder->context.value_or(INT64_MAX) - std::ssize(text_); }
  void check_room() const {
    require(room() >= 0, "the context is full: it holds at most ", model.decoder->context.value_or(0),
            " tokens, and the text has ", text_.size());
  }

  void advance() {
    check_room();
    const auto shared = std::ranges::mismatch(text_, model.tokens).in1 - text_.begin();
    model.cut(std::min(shared, std::ssize(text_) - 1));
    const auto unread = std::span(text_).subspan(model.tokens.size());
    const std::span<const Token> draft =
        look_up_draft(text_, drafts_ && unread.size() == 1 ? std::min({draft_length_, left_ - 1, room()}) : 0);
    piece_.assign(unread.begin(), unread.end());
    piece_.insert(piece_.end(), draft.begin(), draft.end());
    const auto guesses = std::span(piece_).last(draft.size());
    const std::span<const float> logits = model.feed(piece_, std::ssize(guesses) + 1);

    const size_t vocabulary = model.decoder->vocabulary;
    size_t right = 0;
    for (;; ++right) {
      const Token token = sample_(logits.subspan(right * vocabulary, vocabulary));
      if (std::ranges::count(stop_, token) > 0) {
        left_ = 0;
        break;
      }
      text_.push_back(token);
      --left_;
      if (right == guesses.size() || token != guesses[right]) break;
    }
    model.cut(std::ssize(model.tokens) - static_cast<int64_t>(guesses.size() - right));
    if (!guesses.empty()) draft_length_ = right == guesses.size() ? kLongDraft : right > 0 ? kShortDraft : 1;
  }

  language::Sampler sample_;
  std::vector<Token> stop_;
  /// The prompt and what follows it, of which the caller has the first `given_`.
  std::vector<Token> text_;
  size_t given_;
  int64_t left_;
  bool drafts_;
  int64_t draft_length_ = kShortDraft;
  std::vector<Token> piece_;
};

Generation::Generation(LanguageModel& model, ListView<Token> prompt, const GenerationOptions& options)
    : impl_(public_call(model.impl_->path, [&] { return std::make_unique<Impl>(*model.impl_, prompt, options); })) {}

Generation::Generation(Generation&& other) noexcept = default;
Generation::~Generation() = default;

std::optional<Token> Generation::next() {
  return public_call(impl_->model.path, [&] { return impl_->next(); });
}

}  // namespace ferrule
