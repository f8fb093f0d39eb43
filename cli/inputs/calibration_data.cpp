#include "inputs/calibration_data.h"

#include <algorithm>
#include <charconv>

#include "ferrule/quantize.h"
#include "inputs/model.h"
#include "terminal/describe.h"

namespace ferrule::cli {

CalibrationData::CalibrationData(const Model& model, const Options& options, const std::vector<std::string>& arguments)
    : ports_(sample_ports(model)), image_(options.image), stream_(stream_options_for(model, options.stream)) {
  ports_ = with_shapes(ports_, options.runs[0].shapes);
  const PerPort values = bind_to_ports(ports_, arguments);
  items_ = expand_batch(values, {});
  if (items_.empty()) items_.push_back({values, arguments[0]});
  progress_.emplace("reading", items_.size());
}

std::optional<Inputs> CalibrationData::next() {
  while (!sample_ || !sample_->advance()) {
    if (starts_.size() == items_.size()) {
      progress_.reset();
      return std::nullopt;
    }
    const PerPort values = with_archives_shared(ports_, items_[starts_.size()].values);
    for (size_t k = 0; k < values.size(); ++k) {
      if (values[k]) continue;
      fail("{} gives nothing for input '{}': use .npz files with an array for each input, or add --data {}=FOLDER",
           items_[starts_.size()].file, ports_[k].name, ports_[k].name);
    }
    sample_.emplace(ports_, values, image_, stream_);
    starts_.push_back(given_);
    progress_.value().advance();
  }
  ++given_;
  return sample_->inputs();
}

std::string CalibrationData::with_file_named(const std::string& message) const {
  constexpr std::string_view kStart = "sample ";
  if (!message.starts_with(kStart)) return message;
  size_t number = 0;
  const char* rest = std::from_chars(&message[kStart.size()], message.data() + message.size(), number).ptr;
  const size_t files = std::ranges::lower_bound(starts_, number) - starts_.begin();
  return files == 0 ? message : items_[files - 1].file + rest;
}

}  // namespace ferrule::cli
