#include "formats/tflite/file/sample_rate.h"

#include "formats/flat_table.h"

namespace ferrule::tflite {

int64_t declared_sample_rate(const Metadata& metadata) {
  // Fields of metadata_schema.fbs, from the outermost table to the innermost.
  enum { kSubgraphs = 3, kInputs = 2, kContent = 3, kPropertiesType = 0, kProperties = 1, kSampleRate = 0 };
  constexpr uint8_t kAudioProperties = 4;
  const auto entry = metadata.find("TFLITE_METADATA");
  if (entry == metadata.end()) return 0;
  try {
    for (const FlatTable& subgraph : FlatTable::root_of(std::as_bytes(std::span(entry->second))).tables(kSubgraphs)) {
      for (const FlatTable& input : subgraph.tables(kInputs)) {
        const FlatTable content = input.table(kContent);
        if (content.get<uint8_t>(kPropertiesType) == kAudioProperties)
          return content.table(kProperties).get<uint32_t>(kSampleRate);
      }
    }
  } catch (const Error&) {
    // The model runs without its description.
  }
  return 0;
}

}  // namespace ferrule::tflite
