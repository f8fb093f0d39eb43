#include "ferrule/language_model.h"

#include "c_api/handles.h"

using namespace ferrule;
using namespace ferrule::c_api;

struct ferrule_language_model {
  ferrule_language_model(const char* path, LanguageOptions options) : model(path, watched(std::move(options))) {}

  LanguageOptions watched(LanguageOptions options) {
    options.cancelled = [this] { return cancelled && cancelled(user) != 0; };
    return options;
  }

  int (*cancelled)(void*) = nullptr;
  void* user = nullptr;
  LanguageModel model;
};

namespace {

std::span<const Token> tokens_at(const int32_t* tokens, size_t count, std::string_view name) {
  return {count > 0 ? present(tokens, name) : tokens, count};
}

}  // namespace

ferrule_status ferrule_language_model_load(const char* path, const ferrule_options* options, int64_t context,
                                           ferrule_type cache, ferrule_language_model** model) {
  return guarded([&] {
    *present(model, "model") = nullptr;
    require(cache == FERRULE_FLOAT16 || cache == FERRULE_FLOAT32, "the cache must be float16 or float32");
    const LoadOptions given = options ? options->options : LoadOptions();
    *model = new ferrule_language_model(present(path, "path"), {given.threads,
                                                                context,
                                                                static_cast<DataType>(cache),
                                                                given.precision,
                                                                given.limits,
                                                                {},
                                                                given.backends,
                                                                given.plugin_folders,
                                                                given.backend_options});
  });
}

void ferrule_language_model_free(ferrule_language_model* model) { delete model; }

void ferrule_language_model_set_cancelled(ferrule_language_model* model, int (*cancelled)(void* user), void* user) {
  model->cancelled = cancelled;
  model->user = user;
}

size_t ferrule_language_model_vocabulary(const ferrule_language_model* model) { return model->model.vocabulary(); }

const int32_t* ferrule_language_model_tokens(const ferrule_language_model* model, size_t* count) {
  *count = model->model.tokens().size();
  return model->model.tokens().data();
}

ferrule_status ferrule_language_model_feed(ferrule_language_model* model, const int32_t* tokens, size_t count,
                                           const float** logits) {
  return guarded([&] {
    const float* result = present(model, "model")->model.feed(tokens_at(tokens, count, "tokens")).data();
    if (logits) *logits = result;
  });
}

ferrule_status ferrule_language_model_cut(ferrule_language_model* model, size_t length) {
  return guarded([&] { present(model, "model")->model.cut(static_cast<int64_t>(length)); });
}

ferrule_generation_options ferrule_generation_defaults(void) {
  const GenerationOptions usual;
  return {usual.temperature, usual.top_k, usual.top_p, usual.min_p, -1, nullptr, 0, -1, 1};
}

ferrule_status ferrule_language_model_generate(ferrule_language_model* model, const int32_t* prompt, size_t count,
                                               const ferrule_generation_options* options,
                                               int (*on_token)(void* user, int32_t token), void* user) {
  return guarded([&] {
    const ferrule_generation_options given = options ? *options : ferrule_generation_defaults();
    const std::span<const Token> stop = tokens_at(given.stop, given.stop_count, "stop");
    const GenerationOptions own{.temperature = given.temperature,
                                .top_k = given.top_k,
                                .top_p = given.top_p,
                                .min_p = given.min_p,
                                .seed = given.seed < 0 ? std::nullopt : std::optional<uint64_t>(given.seed),
                                .stop = {stop.begin(), stop.end()},
                                .max_tokens = given.max_tokens < 0 ? std::nullopt : std::optional(given.max_tokens),
                                .drafts = given.drafts != 0};
    require(on_token != nullptr, "the argument 'on_token' is NULL");
    present(model, "model")->model.generate(tokens_at(prompt, count, "prompt"), own, [&](Token token) {
      return on_token(user, token) != 0;
    });
  });
}
