#include "language.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "ferrule/language_model.h"
#include "gil.h"

// The package makes its callers take turns.
namespace ferrule::python {
namespace {

using namespace nb::literals;
using Tokens = std::vector<Token>;

void load(LanguageModel* self, const nb::bytes& path, int threads, int64_t context, const std::string& cache, bool fast,
          const std::vector<std::pair<std::string, uint64_t>>& limits,
          const std::optional<std::vector<std::string>>& backends,
          const std::vector<std::tuple<std::string, std::string, std::string>>& settings) {
  LanguageOptions options{.threads = threads,
                          .context = context,
                          .cache = data_type_named(cache),
                          .precision = fast ? Precision::Fast : Precision::Exact,
                          .cancelled = SignalWatch()};
  for (const auto& [name, value] : limits) options.limits.set(name, value);
  if (backends) options.backends = *backends;
  for (const auto& [backend, name, value] : settings) options.backend_options[backend].settings[name] = value;
  const std::string name(path.c_str(), path.size());
  const GilReleased released;
  new (self) LanguageModel(name, options);
}

nb::object feed(LanguageModel& model, const Tokens& tokens) {
  const Tensor logits(DataType::Float32, {model.vocabulary()});
  {
    const GilReleased released;
    std::ranges::copy(model.feed(tokens), logits.data<float>());
  }
  return to_array(logits);
}

void start(Generation* self, LanguageModel& model, const Tokens& prompt, float temperature, int64_t top_k, float top_p,
           float min_p, std::optional<uint64_t> seed, const Tokens& stop, std::optional<int64_t> max_tokens,
           bool drafts) {
  new (self) Generation(model, prompt, {temperature, top_k, top_p, min_p, seed, stop, max_tokens, drafts});
}

}  // namespace

void define_language(nb::module_& module) {
  nb::class_<LanguageModel>(module, "LanguageModel")
      .def("__init__", load, "path"_a, "threads"_a, "context"_a, "cache"_a, "fast"_a, "limits"_a, "backends"_a.none(),
           "settings"_a)
      .def("vocabulary", &LanguageModel::vocabulary)
      .def("context", &LanguageModel::context)
      .def("tokens", &LanguageModel::tokens)
      .def("feed", feed)
      .def("cut", &LanguageModel::cut);
  nb::class_<Generation>(module, "Generation")
      .def("__init__", start, "model"_a, "prompt"_a, "temperature"_a, "top_k"_a, "top_p"_a, "min_p"_a, "seed"_a.none(),
           "stop"_a, "max_tokens"_a.none(), "drafts"_a, nb::keep_alive<1, 2>())
      .def("next", [](Generation& self) {
        const GilReleased released;
        return self.next();
      });
}

}  // namespace ferrule::python
