#include <set>

#include "backends/plugins/plain_backend.h"
#include "runtime/models.h"

namespace ferrule::testing {
namespace {

struct Events {
  int opened = 0;
  std::set<uint64_t> models;
  std::vector<size_t> subgraph_sizes;
  std::vector<void*> handles;
  std::shared_ptr<Allocator> allocator;
} events;

class WatchedPlan : public PlainPlan {
 public:
  using PlainPlan::PlainPlan;
  void run(const backend::Call& call) override {
    events.handles = {call.inputs[0].device, call.outputs[0].device};
    if (!call.inputs[0].device) PlainPlan::run(call);
  }
};

class WatchedCompiled : public backend::Compiled {
 public:
  std::unique_ptr<backend::Plan> plan(const backend::Subgraph& sized) const override {
    return std::make_unique<WatchedPlan>(sized, "");
  }
};

/// Takes everything but Softmax, and objects to a single node.
class WatchedContext : public backend::Context {
 public:
  std::string refusal(const backend::Node& node) const override { return node.as<Softmax>() ? "no exponentials" : ""; }
  std::string objection(const backend::Subgraph& subgraph) const override {
    return subgraph.nodes.size() == 1 ? "too little" : "";
  }
  std::unique_ptr<backend::Compiled> compile(const backend::Subgraph& subgraph) override {
    events.subgraph_sizes.push_back(subgraph.nodes.size());
    return std::make_unique<WatchedCompiled>();
  }
  bool takes_device_memory() const override { return true; }
  void model_loaded(uint64_t model) override { events.models.insert(model); }
  void model_unloaded(uint64_t model) noexcept override { events.models.erase(model); }
};

class WatchedBackend : public PlainBackend {
 public:
  std::unique_ptr<backend::Context> open(const BackendOptions& options, Precision /*precision*/) const override {
    ++events.opened;
    events.allocator = options.allocator;
    return std::make_unique<WatchedContext>();
  }
};

class Plugins : public ::testing::Test {
 protected:
  static void SetUpTestSuite() { backend::register_backend("watched", std::make_shared<WatchedBackend>()); }
  void SetUp() override { events = {}; }

  /// Applies the operators, one after another, to x [2, 3].
  static Model chain(const std::vector<Op>& ops, const LoadOptions& options = {.backends = {"watched", "cpu"}}) {
    Builder builder;
    Builder::Value x = builder.input("x", kFloat, {2, 3});
    for (const Op& op : ops) x = builder.add(op, {x});
    builder.output("y", x);
    return builder.build(options);
  }

  const Op tanh = Unary{UnaryKind::Tanh};
  const Op sums = CumSum{1};
};

TEST_F(Plugins, ModelsShareAContextThatHearsOfThem) {
  {
    const Model first = chain({tanh, sums});
    const Model second = chain({sums, tanh});
    EXPECT_EQ(events.opened, 1);
    EXPECT_EQ(events.models.size(), 2);
  }
  EXPECT_TRUE(events.models.empty());
  chain({tanh, sums});
  EXPECT_EQ(events.opened, 2);
}

TEST_F(Plugins, AContextTakesTheCallersAllocator) {
  struct Barren : Allocator {
    std::shared_ptr<void> allocate(size_t /*bytes*/, size_t /*alignment*/) override { return {}; }
  };
  const auto allocator = std::make_shared<Barren>();
  const Model plain = chain({tanh});
  chain({tanh}, {.backends = {"watched"}, .backend_options = {{"watched", {.allocator = allocator}}}});
  EXPECT_EQ(events.allocator, allocator);
}

TEST_F(Plugins, AViewDoesNotSplitASubgraph) {
  const std::vector<Op> ops{sums, Flatten{0, 2}, CumSum{0}};
  const Tensor x = floats({2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_TRUE(matches(Session(chain(ops)).run({x}), Session(chain(ops, {})).run({x})));
  EXPECT_EQ(events.subgraph_sizes, std::vector<size_t>{3});
}

TEST_F(Plugins, StepsSayWhyTheyFellBack) {
  std::vector<std::string> placed;
  for (const StepInfo& step : chain({tanh, sums, Softmax{1}, sums}).steps()) {
    placed.push_back(step.backend + "/" + step.fallback);
  }
  EXPECT_EQ(placed, (std::vector<std::string>{"watched/", "cpu/back end watched: no exponentials",
                                              "cpu/back end watched: too little"}));
  EXPECT_EQ(chain({sums}, {.backends = {"watched"}}).steps()[0].backend, "watched");
}

TEST_F(Plugins, ADeviceTensorReachesTheBackEndOrIsRefused) {
  int in = 0;
  int out = 0;
  const Tensor x = device_tensor(kFloat, {2, 3}, &in);
  const Tensor y = device_tensor(kFloat, {2, 3}, &out);
  Session session(chain({tanh, sums}));
  session.run_into({x}, {y});
  EXPECT_EQ(events.handles, (std::vector<void*>{&in, &out}));
  EXPECT_TRUE(fails_with([&] { session.run_into({x}, {x}); }, "is an input too"));
  EXPECT_TRUE(fails_with([&] { Session(chain({tanh, sums, Softmax{1}})).run_into({x}, {y}); }, "is on cpu"));
  EXPECT_TRUE(fails_with([&] { Session(chain({Softmax{1}, tanh, sums})).run({x}); }, "is on cpu"));
}

TEST_F(Plugins, BadNamesAreRefused) {
  EXPECT_TRUE(fails_with([&] { chain({tanh}, {.backends = {"npu"}}); }, "watched and reference"));
  EXPECT_TRUE(fails_with([&] { chain({tanh}, {.backend_options = {{"npu", {}}}}); }, "no back end 'npu'"));
  EXPECT_TRUE(fails_with([] { backend::register_backend("cpu", std::make_shared<PlainBackend>()); }, "already"));
}

}  // namespace
}  // namespace ferrule::testing
