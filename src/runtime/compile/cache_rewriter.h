#pragma once

#include <unordered_map>

#include "ops/replay.h"
#include "ops/term.h"

// A KV cache to which a graph appends is given room to spare, and is then written in place:
//
//   axis 2:   | earlier rows | new rows | spare |
//             0            start       end     room
//
// Attention reads all the room, and is told `end` as data, so its plan holds until the room changes.
namespace ferrule {

/// The Concat or UpdateCache that makes `present` by adding rows to `past`, along axis 2 of 4. Null if none does.
const Node* find_append(const Value* past, const Value* present);

/// What a rewritten graph knows of one cache. The counts are int64 [1].
struct GrowingCache {
  Term tensor;
  /// Each comes as data, for kernels, and as a size, for whatever else. Reading the size costs a plan in each run.
  struct Count {
    Term data;
    Term size;
  };
  Count start;
  Count end;
  /// To grow to, if the graph is to see to that. Else the caller must.
  Term room;
};

/// Copies a graph's appends, and whatever reads their caches, to another graph.
class CacheRewriter {
 public:
  CacheRewriter(Replay& copy, Graph& target) : copy_(copy), target_(target) {}

  void bind(const Value* past, const Node* append, const GrowingCache& cache);
  /// Takes each node of the source in running order. Says whether it has rewritten this one.
  bool rewrite(const Node& node);
  /// Once that has been rewritten.
  Term cache_after(const Node* append) const { return caches_.at(append).tensor; }

 private:
  Term copy(Value* value) { return value ? Term(target_, copy_(value)) : Term(); }
  void append_in_place(const Node& node, GrowingCache& cache);
  bool measure(const Node& node);
  bool attend_in_place(const Node& node);

  Replay& copy_;
  Graph& target_;
  /// By the node that appends.
  std::unordered_map<const Node*, GrowingCache> caches_;
  std::unordered_map<const Value*, const Node*> appends_by_past_;
};

}  // namespace ferrule
