#include "reports/page.h"

#include <map>

#include "page_source.h"

namespace ferrule::cli {

Json page_data(const std::string& title, const Session& session, const ProfileReport& profile,
               std::vector<Vertex> graph) {
  std::map<size_t, size_t> vertex_at;
  for (size_t k = 0; k < graph.size(); ++k) {
    if (const std::optional<size_t> id = graph[k].info.id) vertex_at.emplace(*id, k);
  }
  Json steps = Json::array();
  for (const StepInfo& step : profile.steps.all) {
    const auto vertex = vertex_at.find(step.id.value_or(SIZE_MAX));
    steps.push(timed_step_json(step, profile.peak)
                   .set("color", color_of_backend(step.backend))
                   .set("vertex", vertex == vertex_at.end() ? Json() : Json(vertex->second)));
  }
  const auto vertex_json = [](const Vertex& vertex) {
    return step_json(vertex.info).set("color", color_of_backend(vertex.info.backend)).set("sources", vertex.sources);
  };
  return Json::object({{"model", title},
                       {"runs", profile.runs},
                       {"total_ms", profile.steps.total.seconds * 1e3},
                       {"peak", peak_json(profile.peak)},
                       {"weight_bytes", session.model().weight_bytes()},
                       {"arena_bytes", session.arena_bytes()},
                       {"steps", steps},
                       {"graph", Json::array(graph, vertex_json)}});
}

std::string page_of(const Json& data) {
  // Only a "<" can end a script element or hide its end, and in JSON that letter occurs only within strings.
  std::string inert;
  for (const char letter : data.text()) inert += letter == '<' ? std::string("\\u003c") : std::string(1, letter);
  constexpr std::string_view kPlace = "{{data}}";
  std::string page(kPageSource);
  return page.replace(page.find(kPlace), kPlace.size(), inert);
}

}  // namespace ferrule::cli
