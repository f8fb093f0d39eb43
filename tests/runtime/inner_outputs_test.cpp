#include "runtime/models.h"

namespace ferrule::testing {
namespace {

std::vector<std::string> names_of(const std::vector<Port>& ports) {
  std::vector<std::string> names;
  for (const Port& port : ports) names.push_back(port.name);
  return names;
}

using Names = std::vector<std::string>;

TEST(InnerOutputs, NodesComeAfterWhatTheyRead) {
  const std::vector<NodeInfo> nodes = accumulator().nodes();
  ASSERT_EQ(nodes.size(), 3);
  EXPECT_EQ(nodes[0].operators, "Add");
  EXPECT_EQ(nodes[0].inputs, (Names{"x", "total"}));
  EXPECT_EQ(names_of(nodes[0].outputs), Names{"y"});
  EXPECT_EQ(nodes[2].inputs, (Names{"total", nodes[1].outputs[0].name}));
}

TEST(InnerOutputs, ReplaceTheModelsOwnAndKeepItsState) {
  const std::string sums = accumulator().nodes()[1].outputs[0].name;
  const Model model = accumulator({.states = {{"next", "total"}}, .outputs = {sums, "next", "x"}});
  EXPECT_EQ(names_of(model.outputs()), (Names{sums, "next", "x"}));

  std::array<float, 4> x{1, 2, 3, 4};
  Session session(model);
  session.run({Tensor(kFloat, {2, 2}, x.data())});
  const std::vector<Tensor> outputs = session.run({Tensor(kFloat, {2, 2}, x.data())});
  EXPECT_EQ(outputs[0].data<float>()[1], 6);
  EXPECT_EQ(outputs[1].data<float>()[1], 12);
  EXPECT_EQ(outputs[2].data<float>()[1], 2);
}

TEST(InnerOutputs, NeedOnlyTheirOwnSteps) { EXPECT_EQ(accumulator({.outputs = {"y"}}).steps().size(), 1); }

TEST(InnerOutputs, MustExist) {
  EXPECT_TRUE(fails_with([] { accumulator({.outputs = {"nex"}}); }, "some like it are [next]"));
  EXPECT_TRUE(fails_with([] { accumulator({.outputs = {"Binary_0"}}); }, "its output is 'y'"));
}

TEST(Steps, AreLinkedByTheirTensorsAndToTheProfile) {
  const Model model = accumulator({.backends = {"reference"}});
  const std::vector<StepInfo> steps = model.steps();
  ASSERT_EQ(steps.size(), 3);
  EXPECT_EQ(steps[0].writes, Names{"y"});
  EXPECT_EQ(steps[2].reads, (Names{"total", steps[1].writes[0]}));

  std::array<float, 2> x{1, 2};
  const Tensor input(kFloat, {1, 2}, x.data());
  const std::vector<StepInfo> timed = Session(model).profile({input, input});
  ASSERT_EQ(timed.size(), 3);
  for (size_t k = 0; k < timed.size(); ++k) {
    EXPECT_EQ(timed[k].id, steps[k].id);
    // Only the sums lie in the arena.
    EXPECT_EQ(timed[k].arena_bytes, k == 0 ? 0 : sizeof(x));
  }
}

}  // namespace
}  // namespace ferrule::testing
