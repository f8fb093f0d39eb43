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
    Json& json = steps.emplace_back(timed_step_json(step, profile.peak));
    json["color"] = color_of_backend(step.backend);
    json["vertex"] = vertex == vertex_at.end() ? Json() : Json(vertex->second);
  }
  const auto vertex_json = [](const Vertex& vertex) {
    Json json = step_json(vertex.info);
    json.update({{"color", color_of_backend(vertex.info.backend)}, {"sources", vertex.sources}});
    return json;
  };
  return Json::object({{"model", title},
                       {"runs", profile.runs},
                       {"total_ms", profile.steps.total.seconds * 1e3},
                       {"peak", peak_json(profile.peak)},
                       {"weight_bytes", session.model().weight_bytes()},
                       {"arena_bytes", session.arena_bytes()},
                       {"steps", steps},
                       {"graph", json_array(graph, vertex_json)}});
}

std::string page_of(const Json& data) {
  // Only a "<" can end a script element or hide its end, and in JSON that letter occurs only within strings.
  std::string inert;
  for (const char letter : text_of(data)) inert += letter == '<' ? std::string("\\u003c") : std::string(1, letter);
  constexpr std::string_view kPlace = "{{data}}";
  std::string page(kPageSource);
  return page.replace(page.find(kPlace), kPlace.size(), inert);
}

}  // namespace ferrule::cli
