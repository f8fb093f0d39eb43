#include <unistd.h>

#include <algorithm>

#include "ferrule/ferrule.h"
#include "ferrule/save.h"
#include "ferrule/training.h"
#include "runtime/eventful_model.h"
#include "runtime/intrusions.h"
#include "runtime/model_files.h"

namespace ferrule::testing {
namespace {

/// Does an action while memory is short, and says whether it succeeded all the same.
using Attempt = FunctionRef<bool(FunctionRef<void()>)>;

/// Calls `trial` for each allocation that the action of its one attempt makes. That allocation fails, and every other
/// time so do all that follow. No trial may leak.
void for_each_allocation(FunctionRef<void(Attempt)> trial) {
  trial([](FunctionRef<void()> action) { return action(), true; });  // Makes what the process keeps for good.
  const int64_t living = living_allocations();
  int64_t number = 0;
  for (bool struck = true; struck; ++number) {
    const bool lasts = number % 2 == 1;
    trial([&](FunctionRef<void()> action) {
      bool succeeded = false;
      try {
        const Shortage shortage(number, lasts);
        action();
        succeeded = true;
        struck = Shortage::has_struck();
      } catch (const Error& error) {
        EXPECT_NE(std::string_view(error.what()).find("out of memory"), std::string::npos) << error.what();
      } catch (const std::bad_alloc&) {
        EXPECT_TRUE(lasts) << "there was room for an Error";
      }
      return succeeded;
    });
    ASSERT_FALSE(::testing::Test::HasFailure()) << "at allocation " << number;
    ASSERT_EQ(living_allocations(), living) << "at allocation " << number;
  }
  EXPECT_GT(number, 1) << "the action allocates nothing";
}

/// On a session that has run once, `action` either fails and changes no state, or does just what it does otherwise.
void expect_all_or_nothing(FunctionRef<Model()> model, FunctionRef<void(Session&, Tensors& results)> action) {
  Session first(eventful_model());
  first.run({eventful_input(1)});
  const Tensors before = states_of(first);
  const auto fresh = [&] {
    Session session(model(), {.threads = 2});
    for (size_t k = 0; k < before.size(); ++k) session.set_state(first.state_names()[k], before[k]);
    return session;
  };
  Session steady = fresh();
  Tensors expected(2);
  action(steady, expected);
  for_each_allocation([&](Attempt attempt) {
    Session session = fresh();
    Tensors results(2);
    if (!attempt([&] { action(session, results); })) {
      EXPECT_TRUE(matches(states_of(session), before));
      action(session, results);
    }
    EXPECT_TRUE(matches(states_of(session), states_of(steady)));
    EXPECT_TRUE(!expected[0] || matches(results, expected));
  });
}

void expect_all_or_nothing(FunctionRef<void(Session&, Tensors& results)> action) {
  const Model model = eventful_model();
  expect_all_or_nothing([&] { return Model(model); }, action);
}

void expect_clean_loads(const std::string& path, const LoadOptions& options) {
  const size_t steps = Model::load(path, options).steps().size();
  for_each_allocation([&](Attempt attempt) {
    std::optional<Model> model;
    EXPECT_TRUE(!attempt([&] { model = Model::load(path, options); }) || model->steps().size() == steps);
  });
}

TEST(OutOfMemory, LoadingOnnx) { expect_clean_loads(kDigits, {.threads = 2}); }

TEST(OutOfMemory, LoadingTflite) {
  const std::string path = published("tflm_hello_world_int8.tflite");
  if (path.empty()) GTEST_SKIP() << "the model is not at hand";
  expect_clean_loads(path, {.map_files = false});
}

TEST(OutOfMemory, PlanningAndRunning) {
  const Tensor x = eventful_input(2);
  expect_all_or_nothing([&](Session& session, Tensors& results) { results = session.run({x}); });
}

TEST(OutOfMemory, CompilingAtTheFirstRun) {
  const NamedTensors inputs{{"x", eventful_input(1)}};
  expect_all_or_nothing([] { return eventful_model({}, Compiling::AtFirstRun); },
                        [&](Session& session, Tensors& results) {
                          const NamedTensors named = session.run_named(inputs);
                          std::ranges::transform(named, results.begin(), &NamedTensors::value_type::second);
                        });
}

TEST(OutOfMemory, Preparing) {
  const Tensor x = eventful_input(1);
  const Tensor y(kFloat, x.shape());
  expect_all_or_nothing([&](Session& session, Tensors& /*results*/) {
    session.prepare({x.shape()});
    session.run_into({x.slice(2, 31, 32, -1)}, {y.slice(2, 31, 32, -1), Tensor()});
  });
}

TEST(OutOfMemory, SettingAndCopyingState) {
  const Tensor longer = filled(kFloat, {100, 8}, 1);
  expect_all_or_nothing([&](Session& session, Tensors& /*results*/) { session.set_state("past", longer); });
  expect_all_or_nothing([](Session& session, Tensors& /*results*/) { session = Session(session); });
}

TEST(OutOfMemory, ABuilderThatFailedIsClosed) {
  const Op add = Binary{BinaryKind::Add};
  const Tensor ones = floats({2}, {1, 1});
  for_each_allocation([&](Attempt attempt) {
    Builder builder;
    builder.output("first", builder.constant(ones));
    if (attempt([&] {
          builder.output("y", builder.add(add, {builder.input("x", kFloat, {2}), builder.constant(ones)}));
        })) {
      EXPECT_TRUE(matches(Session(builder.build()).run({ones}), {ones, floats({2}, {2, 2})}));
    } else {
      EXPECT_TRUE(fails_with([&] { builder.build(); }, "ran out of memory earlier"));
    }
  });
}

Model classifier() {
  Builder builder;
  const auto weights = builder.constant(floats({2, 2}, {1, 2, 3, 4}), "w");
  builder.output("y", builder.add(MatMul{}, {builder.input("x", kFloat, {1, 2}), weights}));
  return builder.build();
}

TEST(OutOfMemory, Training) {
  const Model model = classifier();
  const Tensor x = floats({2, 2}, {1, -1, 0.5, 0});
  const Tensor classes = int64s({2}, {0, 1});
  Trainer steady(model);
  const Tensor before = steady.weight("w");
  steady.step({x}, classes);
  for_each_allocation([&](Attempt attempt) {
    Trainer trainer(model);
    if (!attempt([&] { trainer.step({x}, classes); })) {
      EXPECT_TRUE(matches(trainer.weight("w"), before));
      trainer.step({x}, classes);
    }
    EXPECT_TRUE(matches(trainer.weight("w"), steady.weight("w")));
  });
  for_each_allocation([&](Attempt attempt) { attempt([&] { Trainer(model).model(); }); });
}

TEST(OutOfMemory, Saving) {
  Builder builder;
  builder.output("y", builder.add(Pool{.kernel = {2, 2}}, {builder.input("x", kFloat, {1, 4, 4, 2})}));
  const Model model = builder.build();
  const std::filesystem::path folder = text(::testing::TempDir(), "ferrule_saving_", getpid());
  const std::string path = (folder / "saved.onnx").string();
  std::filesystem::create_directory(folder);
  for_each_allocation([&](Attempt attempt) {
    const bool saved = attempt([&] { save_onnx(model, path); });
    EXPECT_EQ(std::filesystem::remove(path), saved);
    EXPECT_TRUE(std::filesystem::is_empty(folder));
  });
  std::filesystem::remove_all(folder);
}

TEST(OutOfMemory, ARunFromC) {
  ferrule_model* model = nullptr;
  ferrule_tensor* input = nullptr;
  std::array<float, 784> pixels{};
  const ferrule_spec spec{FERRULE_FLOAT32, 4, {1, 1, 28, 28}};
  ASSERT_EQ(ferrule_model_load(kDigits, nullptr, &model), FERRULE_OK);
  ASSERT_EQ(ferrule_tensor_new(&spec, pixels.data(), &input), FERRULE_OK);
  ferrule_model* none = nullptr;
  ferrule_model_load("there is no such file", nullptr, &none);  // Makes room for the thread's message.
  for_each_allocation([&](Attempt attempt) {
    ferrule_session* session = nullptr;
    ferrule_tensor* output = nullptr;
    const bool succeeded = attempt([&] {
      if (ferrule_session_new(model, 1, &session) != FERRULE_OK ||
          ferrule_session_run(session, nullptr, &input, 1, &output, 1) != FERRULE_OK) {
        throw Error(ferrule_last_error());
      }
    });
    EXPECT_EQ(output != nullptr, succeeded);
    ferrule_tensor_free(output);
    ferrule_session_free(session);
  });
  ferrule_tensor_free(input);
  ferrule_model_free(model);
}

}  // namespace
}  // namespace ferrule::testing
