#pragma once

#include "formats/model_file.h"

// A decoder's file does not say what its inputs are for, but the exporters agree on their names.
namespace ferrule::language {

enum class Role : uint8_t {
  Tokens,
  /// A one for each token so far.
  Mask,
  /// Of each new token.
  Positions,
  /// How many tokens came before the new ones, and how many there are with them.
  Start,
  End,
  /// Chooses the branch that has a cache, in a file that also holds one without.
  UsesCache,
  /// What an output of the last run holds.
  State,
};

struct DecoderPorts {
  /// Fails, and says what is amiss, if the signature is not a decoder's.
  explicit DecoderPorts(const Signature& signature);

  struct State {
    size_t input;
    size_t output;
  };

  /// For each input.
  std::vector<Role> roles;
  std::vector<State> states;
  size_t logits;
};

/// The file at `path`, or the decoder in that folder.
std::string find_decoder_file(const std::string& path);

}  // namespace ferrule::language
