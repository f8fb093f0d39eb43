#include "base/budget.h"

#include <utility>
#include <vector>

#include "base/fail.h"

namespace ferrule {
namespace {

constexpr uint64_t kDeepestNesting = 128;
constexpr size_t kOperandsPerNode = 16;
/// 16 TiB. Kernels multiply sizes by paddings, tiles and strides, and this leaves 19 bits for those.
constexpr double kLargestTensor = 0x1p44;

constexpr std::pair<std::string_view, uint64_t Limits::*> kFields[] = {
    {"nodes", &Limits::nodes},
    {"nesting", &Limits::nesting},
    {"tensor_bytes", &Limits::tensor_bytes},
    {"arena_bytes", &Limits::arena_bytes},
    {"folded_bytes", &Limits::folded_bytes},
    {"loop_trips", &Limits::loop_trips},
    {"weight_bytes", &Limits::weight_bytes},
};

thread_local Budget* current = nullptr;

/// Without an exponent, where that is possible.
std::string figure(double number) { return number < 0x1p63 ? text(static_cast<int64_t>(number)) : text(number); }

void check_count(uint64_t count, std::string_view what) {
  const uint64_t limit = current->limits.nodes;
  if (count > limit) throw Overrun(past_limit(text("the model expands to ", count, what, " or more"), "nodes", limit));
}

}  // namespace

void Limits::set(std::string_view name, uint64_t value) {
  std::vector<std::string_view> names;
  for (const auto& [own_name, field] : kFields) {
    if (own_name == name) return void(this->*field = value);
    names.push_back(own_name);
  }
  fail("there is no limit '", name, "'; the limits are ", names);
}

Budget::Budget(const Limits& limits) : limits(limits), outer(current) {
  require(limits.nesting <= kDeepestNesting, "the limit 'nesting' cannot be above ", kDeepestNesting);
  current = this;
}

Budget::~Budget() { current = outer; }

UncountedNodes::UncountedNodes() : outer_(current && std::exchange(current->counts_nodes, false)) {}
UncountedNodes::~UncountedNodes() {
  if (current) current->counts_nodes = outer_;
}

std::string past_limit(std::string_view what, std::string_view name, uint64_t limit) {
  return text(what, ", which is past the limit '", name, "' of ", limit,
              "; raise it in the load option `limits`, or with --limit ", name, "=N");
}

void spend_node(size_t operands) {
  if (current && current->counts_nodes) check_count(current->nodes += 1 + operands / kOperandsPerNode, " nodes");
}

void spend_operator(size_t operands) {
  if (current) check_operator_count(current->operators += 1 + operands / kOperandsPerNode);
}

void check_operator_count(uint64_t count) {
  if (current) check_count(count, " operators");
}

void check_nesting(uint64_t depth) {
  const uint64_t limit = current ? current->limits.nesting : Limits().nesting;
  if (depth <= limit) return;
  throw Overrun(past_limit(text("bodies and calls are recursive, or nested ", depth, " deep"), "nesting", limit));
}

void spend_weight_bytes(uint64_t bytes) {
  if (!current) return;
  const uint64_t total = current->weight_bytes += bytes;
  const uint64_t limit = current->limits.weight_bytes;
  if (total > limit)
    throw Overrun(past_limit(text("the weights take ", total, " bytes or more"), "weight_bytes", limit));
}

void check_tensor_bytes(double bytes) {
  if (current) check_tensor_bytes(current->limits, bytes);
}

void check_tensor_bytes(const Limits& limits, double bytes) {
  if (bytes > static_cast<double>(limits.tensor_bytes)) {
    fail_at_limit(past_limit(text("a tensor takes ", figure(bytes), " bytes"), "tensor_bytes", limits.tensor_bytes));
  }
  if (bytes > kLargestTensor)
    fail_at_limit("a tensor takes ", figure(bytes), " bytes, and none can take more than 16 TiB");
}

void check_working_bytes(const Limits& limits, double bytes) {
  if (bytes <= static_cast<double>(limits.arena_bytes)) return;
  fail_at_limit(past_limit(text("the run needs ", figure(bytes), " bytes"), "arena_bytes", limits.arena_bytes));
}

void spend_folding(double cost) {
  if (!current || current->limits.folded_bytes >= INT64_MAX) return;
  const double total = static_cast<double>(current->folded_bytes) + cost;
  if (total > static_cast<double>(current->limits.folded_bytes)) {
    fail_at_limit(past_limit(text("working out the constants costs ", figure(total), " bytes"), "folded_bytes",
                             current->limits.folded_bytes));
  }
  current->folded_bytes = static_cast<uint64_t>(total);
}

}  // namespace ferrule
