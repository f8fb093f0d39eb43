#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ferrule/list_view.h"
#include "ferrule/model.h"

namespace ferrule {

/// A token's number in a model's vocabulary.
using Token = int32_t;

struct LanguageOptions {
  /// The most threads to load and run with. 0 is all the cores that the process may use.
  int threads = 0;
  /// The most tokens that the model holds. 0 is as many as its tables of positions have, if it has such tables.
  int64_t context = 0;
  /// How the KV cache is stored: Float16 or Float32. If a key or a value turns out too large for Float16, the model
  /// changes to Float32 by itself.
  DataType cache = DataType::Float16;
  Precision precision = Precision::Exact;
  Limits limits;
  /// If set, it is asked on the caller's thread, before each step and within a long one. A yes throws Cancelled.
  std::function<bool()> cancelled;
  /// These three are as in LoadOptions. With "opencl" first, the weights and the KV cache stay on the GPU.
  std::vector<std::string> backends = {"cpu", "reference"};
  std::vector<std::string> plugin_folders;
  std::map<std::string, BackendOptions> backend_options;
};

/// How tokens are chosen. The filters apply in this order: top-k, top-p, min-p, and then the temperature.
struct GenerationOptions {
  /// 0 always takes the likeliest token.
  float temperature = 0.8F;
  /// Only so many of the likeliest tokens count. 0 is all.
  int64_t top_k = 40;
  /// Only the fewest tokens count whose probabilities sum to this.
  float top_p = 0.95F;
  /// Only those count that are at least this share as likely as the likeliest.
  float min_p = 0.05F;
  /// The same seed gives the same tokens. Without one, each generation differs.
  std::optional<uint64_t> seed;
  /// Any of these ends the generation, and is not given out.
  std::vector<Token> stop;
  /// The most new tokens. Without a limit, a context that fills up is an error.
  std::optional<int64_t> max_tokens;
  /// Whether to guess the next few tokens from earlier repeats in the text, and check them in one run. With weights in
  /// blocks that changes only the speed. With float weights, the last bits of the logits can differ.
  bool drafts = true;
};

/// A decoder, with the tokens that it has read so far. It serves one caller at a time, and a call that fails or is
/// cancelled leaves it usable.
class FERRULE_API LanguageModel {
 public:
  /// Takes an ONNX file, or a folder with one. The model's inputs and outputs must have the names that exporters give.
  explicit LanguageModel(const std::string& path, const LanguageOptions& options = {});
  LanguageModel(LanguageModel&& other) noexcept;
  LanguageModel& operator=(LanguageModel&& other) noexcept;
  ~LanguageModel();

  int64_t vocabulary() const;
  /// The most tokens that it can hold; none if only memory limits that.
  std::optional<int64_t> context() const;
  const std::vector<Token>& tokens() const;

  /// Reads more tokens, and gives the logits for the one that would follow. They last until the next call. If it fails,
  /// none of the tokens is kept.
  std::span<const float> feed(ListView<Token> tokens);
  /// Forgets all but the first `length` tokens.
  void cut(int64_t length);
  void reset() { cut(0); }

  /// Continues `prompt`, which is the whole text so far. The start that it shares with `tokens()` is not read again.
  /// `on_token` is told of each new token at once, and can end the generation by returning false.
  std::vector<Token> generate(ListView<Token> prompt, const GenerationOptions& options = {},
                              const std::function<bool(Token)>& on_token = {});

  class Impl;

 private:
  friend class Generation;
  std::unique_ptr<Impl> impl_;
};

/// LanguageModel::generate, a token at a time. The model must outlive it, and may be used in between.
class FERRULE_API Generation {
 public:
  Generation(LanguageModel& model, ListView<Token> prompt, const GenerationOptions& options = {});
  Generation(Generation&& other) noexcept;
  ~Generation();

  /// None once a stop token has come, or the most tokens.
  std::optional<Token> next();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace ferrule
