#pragma once

#include "ferrule/quantize.h"
#include "quantize/data/decoder_inputs.h"

namespace ferrule::quantizer {

/// Inputs for a model, in a random order, so that the first few stand for all.
struct Samples {
  struct Entry {
    size_t record;
    /// Where the caller's data had it, from 1.
    size_t number;
  };

  size_t size() const { return entries.size(); }
  Tensors operator[](size_t index) const { return (*store)[entries[index].record]; }
  /// All of them if there are no more than that.
  Samples first(size_t count) const;
  /// The session's outputs for one. A failure names the sample.
  Tensors run(Session& session, size_t index) const;

  std::shared_ptr<TensorStore> store;
  std::vector<Entry> entries;
};

struct Dataset {
  Samples calibration;
  Samples held_out;
};

/// Reads and checks all the samples, once, and keeps a random few hundred. A decoder's texts are cut into windows.
Dataset read_samples(const NextSample& next, const std::vector<Port>& inputs, const DecoderInputs* decoder,
                     double held_out);

}  // namespace ferrule::quantizer
