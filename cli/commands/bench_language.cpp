#include "commands/bench_language.h"

#include <random>

#include "ferrule/language_model.h"
#include "reports/reports.h"
#include "timing.h"

namespace ferrule::cli {

bool is_decoder(const Model& model) {
  const auto has = [](const std::vector<Port>& ports, std::string_view start) {
    return std::ranges::any_of(ports, [&](const Port& port) { return port.name.starts_with(start); });
  };
  return has(model.inputs(), "input_ids") && has(model.inputs(), "past") && has(model.outputs(), "logits");
}

void bench_language(const TimingOptions& options) {
  // The lengths that other engines' benchmarks use too.
  constexpr int64_t kPromptTokens = 512;
  constexpr int64_t kNewTokens = 128;
  LanguageBenchReport report{};
  const Stopwatch loading;
  LanguageModel model(options.model, {.threads = options.session.threads,
                                      .precision = options.load.precision,
                                      .limits = options.load.limits,
                                      .backends = options.load.backends,
                                      .plugin_folders = options.load.plugin_folders,
                                      .backend_options = options.load.backend_options});
  report.load_ms = loading.seconds() * 1e3;
  const int64_t half = std::max<int64_t>(model.context().value_or(INT64_MAX) / 2, 1);
  report.prompt_tokens = std::min(kPromptTokens, half);
  report.new_tokens = std::min(kNewTokens, half);

  std::minstd_rand random(1);
  const auto any_token = [&] { return static_cast<Token>(random() % model.vocabulary()); };
  std::vector<Token> prompt(report.prompt_tokens);
  std::ranges::generate(prompt, any_token);
  std::vector<double> prompts;
  std::vector<double> tokens;
  for (const Stopwatch total; prompts.size() < 2 || total.seconds() < options.seconds;) {
    model.reset();
    const Stopwatch reading;
    model.feed(prompt);
    prompts.push_back(reading.seconds());
    for (int64_t k = 0; k < report.new_tokens; ++k) {
      const Stopwatch decoding;
      model.feed({any_token()});
      tokens.push_back(decoding.seconds());
    }
  }
  prompts.erase(prompts.begin());  // The first also planned, and touched new memory.
  report.prompt_rate = static_cast<double>(report.prompt_tokens) / quantile(prompts, 0.5);
  report.decoding_rate = 1 / quantile(tokens, 0.5);
  if (options.json) {
    print_json(report);
  } else {
    print_text(report);
  }
}

}  // namespace ferrule::cli
