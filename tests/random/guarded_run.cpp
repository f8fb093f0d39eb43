#include "random/guarded_run.h"

#include <algorithm>
#include <cstring>
#include <deque>

#include "base/arithmetic.h"
#include "base/float_mode.h"
#include "base/system/pages.h"
#include "runtime/run/execution.h"
#include "support/system.h"

namespace ferrule::testing {
namespace {

struct Round {
  /// As floats, these bytes are a NaN and a huge number. A maximum may drop the one, and a product with 0 the other.
  uint8_t poison;
  bool ends_at_guard;
};
constexpr std::array kRounds{Round{0xFF, true}, Round{0x7E, false}};
Round current_round = kRounds[0];

/// Memory between two pages that cannot be touched.
class Fenced {
 public:
  Fenced() {
    std::byte* all = take_pages(kBytes + 2 * kPage);
    require(all != nullptr, "there is no memory left");
    first_ = all + kPage;
    require(forbid_pages(all, kPage) && forbid_pages(first_ + kBytes, kPage), "the fences cannot be put up");
  }
  Fenced(const Fenced&) = delete;
  ~Fenced() { free_pages({first_ - kPage, kBytes + 2 * kPage}); }

  /// Poisoned memory, with a guard page at one end and a poisoned margin at the other.
  std::byte* take(size_t bytes) {
    require(bytes + kMargin <= kBytes, "a buffer of ", bytes, " bytes is too large to guard");
    std::byte* memory = current_round.ends_at_guard ? first_ + kBytes - bytes : first_;
    margin_ = current_round.ends_at_guard ? memory - kMargin : memory + bytes;
    std::memset(std::min(memory, margin_), current_round.poison, bytes + kMargin);
    return memory;
  }

  bool is_margin_intact() const {
    return margin_[0] == std::byte{current_round.poison} && std::memcmp(margin_, margin_ + 1, kMargin - 1) == 0;
  }

 private:
  static constexpr size_t kPage = 64 << 10;
  static constexpr size_t kBytes = 16 << 20;
  static constexpr size_t kMargin = 256;

  std::byte* first_;
  std::byte* margin_ = nullptr;
};

/// They are kept from graph to graph, since mapping them would take longer than the runs.
Fenced& buffer(size_t index) {
  static std::deque<Fenced> buffers;
  while (buffers.size() <= index) buffers.emplace_back();
  return buffers[index];
}

Step with_guarded_scratch(Step step) {
  if (step.scratch_bytes == 0) return step;
  step.run = [bytes = step.scratch_bytes, run = std::move(step.run)](const Call& call) {
    static Fenced scratch;
    // The arena's scratch is spoilt too, in case it overlaps a tensor that is still needed.
    std::memset(call.scratch, current_round.poison, bytes);
    run({call.inputs, call.outputs, scratch.take(round_up(static_cast<int64_t>(bytes), kAlignment))});
    require(scratch.is_margin_intact(), "it wrote outside its scratch memory");
  };
  return step;
}

bool same_bytes(const void* memory, const Tensor& tensor) {
  return tensor.size() == 0 || std::memcmp(memory, tensor.data(), tensor.byte_size()) == 0;
}

/// The outputs last until the next call.
std::vector<Tensor> run_once(Execution& execution, Workspace& workspace, const Values& results,
                             const std::vector<Tensor>& inputs) {
  std::vector<Binding> bindings;
  for (const Tensor& input : inputs) {
    bindings.push_back({input.shape(), buffer(bindings.size()).take(input.byte_size())});
    if (input.size() > 0) std::memcpy(bindings.back().data, input.data(), input.byte_size());
  }
  // This is asked before each step, and so is the first to see an arena that has just grown.
  size_t poisoned = 0;
  workspace.options.cancelled = [&] {
    const Buffer& arena = workspace.arena;
    if (arena.capacity() != poisoned) std::memset(arena.data(), current_round.poison, poisoned = arena.capacity());
    return false;
  };
  std::vector<Tensor> outputs(results.size());
  execution.run(workspace, bindings, [&](size_t index, const Shape& shape) {
    const ElementType& type = results[index]->type;
    void* memory = buffer(inputs.size() + index).take(byte_size(type.data_type(), element_count(shape)));
    outputs[index] = Tensor(type, shape, memory);
    return Binding{shape, memory};
  });
  for (size_t k = 0; k < inputs.size() + outputs.size(); ++k) {
    require(k >= inputs.size() || same_bytes(bindings[k].data, inputs[k]), "input ", k, " was overwritten");
    require(buffer(k).is_margin_intact(), "the memory next to buffer ", k, " was overwritten");
  }
  return outputs;
}

}  // namespace

std::vector<CompiledOp> GuardedBackend::compile(const Subgraph& subgraph, const CompileOptions& options) const {
  std::vector<CompiledOp> ops = inner_.compile(subgraph, options);
  for (CompiledOp& compiled : ops) {
    compiled.plan = [plan = std::move(compiled.plan)](const Planning& sizes) {
      return with_guarded_scratch(plan(sizes));
    };
  }
  return ops;
}

Step GuardedBackend::plan_copy(const Tensor& from, const Tensor& to, int threads) const {
  return with_guarded_scratch(inner_.plan_copy(from, to, threads));
}

std::string run_guarded(const Sample& sample, const std::shared_ptr<Graph>& graph, const Backends& backends,
                        int threads) {
  std::string place = "at load";
  try {
    const Program program = compile(graph, backends, {.threads = threads});
    const FloatMode as_in_a_session;
    Workspace workspace{.options = {.threads = threads}};
    Execution execution(program);
    std::array<std::vector<Tensor>, kRuns> earlier;
    for (size_t turn = 0; turn < kRounds.size() * kRuns; ++turn) {
      const size_t run = turn % kRuns;
      current_round = kRounds[turn / kRuns];
      place = text("in run ", run);
      const std::vector<Tensor> outputs = run_once(execution, workspace, graph->outputs(), sample.inputs[run]);
      for (size_t k = 0; k < outputs.size(); ++k) {
        if (turn >= kRuns) {
          require(outputs[k].shape() == earlier[run][k].shape() && same_bytes(outputs[k].data(), earlier[run][k]),
                  "output ", k, " is not the same the second time");
          continue;
        }
        const std::string fault = departure(outputs[k], sample.outputs[run][k]);
        require(fault.empty(), "output ", k, ": ", fault);
        earlier[run].push_back(outputs[k].clone());
      }
    }
    return {};
  } catch (const Error& error) {
    return text(place, ", ", error.what());
  }
}

}  // namespace ferrule::testing
