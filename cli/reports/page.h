#pragma once

#include "ferrule/session.h"
#include "reports/reports.h"
#include "reports/step_graph.h"

namespace ferrule::cli {

/// What the page shows: the profile, and the graph that each of its steps has a place in.
Json page_data(const std::string& title, const Session& session, const ProfileReport& profile,
               std::vector<Vertex> graph);

/// HTML that needs no other file. The files in page/ make it of the data, in the browser.
std::string page_of(const Json& data);

}  // namespace ferrule::cli
