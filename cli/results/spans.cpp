#include "results/spans.h"

#include <algorithm>

#include "terminal/describe.h"

namespace ferrule::cli {

void Spans::add_chunk(const Scores& scores) {
  if (scores.row_count() != 1) {
    fail("--spans needs one row of scores for each chunk, but the output has {}; --output chooses another",
         scores.row_count());
  }
  const size_t chunk = chunks_++;
  const size_t best = best_classes(scores.row(0), 1)[0];
  const float score = scores.row(0)[best];
  if (!(score > threshold_)) return;
  if (spans_.empty() || spans_.back().end_chunk != chunk || spans_.back().index != best) {
    const bool is_lone_score = scores.row(0).size() == 1 && scores.labels.empty();
    spans_.push_back({chunk, chunk, best, is_lone_score ? "" : label_of(scores.labels, best), score});
  }
  spans_.back().end_chunk = chunk + 1;
  spans_.back().score = std::max(spans_.back().score, score);
}

void Spans::add_to(Result& result, const Stream& stream) const {
  Json all = Json::array();
  for (const Span& span : spans_) {
    result.lines.push_back(fmt::format("{}  {:.2f}{}{}", describe_time(stream, span.first_chunk, span.end_chunk),
                                       span.score, span.label.empty() ? "" : "  ", span.label));
    all.push_back(Json::object({{"start", stream.time_of(span.first_chunk)},
                                {"end", stream.time_of(span.end_chunk)},
                                {"class", span.index},
                                {"label", span.label},
                                {"score", span.score}}));
  }
  if (spans_.empty()) result.lines.push_back(fmt::format("no score is above {}", threshold_));
  result.json["spans"] = all;
}

std::string describe_time(const Stream& stream, size_t first_chunk, size_t end_chunk) {
  return fmt::format(fmt::runtime(stream.is_sound() ? "{:.3f} s to {:.3f} s" : "{:.0f} to {:.0f}"),
                     stream.time_of(first_chunk), stream.time_of(end_chunk));
}

}  // namespace ferrule::cli
