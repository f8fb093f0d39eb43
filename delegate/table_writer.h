#pragma once

#include <flatbuffers/flatbuffer_builder.h>

namespace ferrule::delegate {

using Link = flatbuffers::Offset<void>;

/// Writes a FlatBuffers table, whose fields have their numbers in the schema. What it links to must be written first.
class TableWriter {
 public:
  explicit TableWriter(flatbuffers::FlatBufferBuilder& builder) : builder_(builder), start_(builder.StartTable()) {}

  template <class T>
  TableWriter& scalar(int field, T value) {
    builder_.AddElement(slot(field), value);
    return *this;
  }
  /// A null link leaves the field out.
  template <class T>
  TableWriter& link(int field, flatbuffers::Offset<T> target) {
    builder_.AddOffset(slot(field), target);
    return *this;
  }
  Link finish() { return builder_.EndTable(start_); }

 private:
  static flatbuffers::voffset_t slot(int field) { return flatbuffers::FieldIndexToOffset(field); }

  flatbuffers::FlatBufferBuilder& builder_;
  flatbuffers::uoffset_t start_;
};

}  // namespace ferrule::delegate
