#pragma once

#include "subgraph.h"
#include "table_writer.h"

// LiteRT has parsed each operator's options into a struct. This writes them back as the table that they came from.
namespace ferrule::delegate {

/// False for an operator whose options would be lost, such as those of control flow.
bool can_write_options(const Operator& op);

struct WrittenOptions {
  /// The member of the schema's union; 0 for none.
  uint8_t type = 0;
  Link table;
};
WrittenOptions write_options(flatbuffers::FlatBufferBuilder& builder, const Operator& op);

}  // namespace ferrule::delegate
