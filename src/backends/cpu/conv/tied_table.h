#pragma once

#include "backends/cpu/conv/layer_forms.h"

// An embedding of float32 that is tied to a later product reads its rows out of that product's packed weights, so the
// table is held once. The product may go to another back end. Its embeddings then read the table as the file has it.
namespace ferrule::cpu {

struct TiedTable {
  /// Those that will read `form`, and so have no more use for the table once it is packed.
  int embeddings = 0;
  std::shared_ptr<const Form> form;
};

/// Compiles a Gather if it is such an embedding, and says whether it was.
bool compile_tied_embedding(const Node& node, Draft& draft);
/// What the embeddings of a product have left for it to fill in; null if it has none.
TiedTable* find_tied_table(const Node& product, const Draft& draft);

}  // namespace ferrule::cpu
