// Runs that are cancelled, or in which the caller's code throws, and the caller's floating-point mode.

#include <cfenv>

#include "backends/plugins/plain_backend.h"
#include "base/float_mode.h"
#include "runtime/eventful_model.h"
#include "runtime/model_files.h"

namespace ferrule::testing {
namespace {

/// Counts down the points at which a fault could strike. None does while it is negative.
int points_left = -1;

bool strikes() { return points_left >= 0 && points_left-- == 0; }

struct Foreign {};

/// Throws each kind of exception in turn, that of ferrule included.
void throw_if_struck() {
  static int thrown = 0;
  if (!strikes()) return;
  if (++thrown % 3 == 0) throw Error("struck");
  if (thrown % 3 == 1) throw std::logic_error("struck");
  throw Foreign();
}

bool is_struck(const std::function<void()>& action, int point) {
  points_left = point;
  try {
    action();
  } catch (const Cancelled&) {
    return true;
  } catch (const Foreign&) {
    return true;
  } catch (const std::exception& error) {
    EXPECT_TRUE(std::string_view(error.what()).ends_with("struck")) << error.what();
    return true;
  }
  points_left = -1;
  return false;
}

/// Strikes a run at each of its points in turn, of which there must be more than `least_points`.
void expect_harmless_faults(const Model& model, const SessionOptions& options, int least_points) {
  int point = 0;
  for (bool struck = true; struck; ++point) {
    Session steady(model);
    Session session(model, options);
    // The first round plans everything, and the second only what follows the growing state.
    for (int round = 0; round < 2; ++round) {
      const Tensor x = eventful_input(1);
      Tensors results;
      const bool failed = is_struck([&] { results = session.run({x}); }, point);
      if (round == 0) struck = failed;
      if (failed) {
        ASSERT_TRUE(matches(states_of(session), states_of(steady))) << "at point " << point;
        results = session.run({x});
      }
      ASSERT_TRUE(matches(results, steady.run({x}))) << "at point " << point;
      ASSERT_TRUE(matches(states_of(session), states_of(steady))) << "at point " << point;
    }
  }
  EXPECT_GT(point, least_points);
}

TEST(Faults, ARunIsCancelledAtEachStep) { expect_harmless_faults(eventful_model(), {.cancelled = strikes}, 10); }

TEST(Faults, ACustomOperatorThrows) {
  const Model model = eventful_model({}, Compiling::AtLoad, {throw_if_struck, throw_if_struck});
  for (int kind = 0; kind < 3; ++kind) expect_harmless_faults(model, {}, 1);
}

class FailingPlan : public PlainPlan {
 public:
  using PlainPlan::PlainPlan;
  void run(const backend::Call& call) override {
    PlainPlan::run(call);
    throw_if_struck();
  }
};

class FailingCompiled : public backend::Compiled {
 public:
  std::unique_ptr<backend::Plan> plan(const backend::Subgraph& sized) const override {
    throw_if_struck();
    return std::make_unique<FailingPlan>(sized, "");
  }
};

int models_on_the_device = 0;

class FailingContext : public backend::Context {
 public:
  std::string refusal(const backend::Node& /*node*/) const override {
    throw_if_struck();
    return {};
  }
  std::unique_ptr<backend::Compiled> compile(const backend::Subgraph& /*subgraph*/) override {
    throw_if_struck();
    return std::make_unique<FailingCompiled>();
  }
  void model_loaded(uint64_t /*model*/) override {
    throw_if_struck();
    ++models_on_the_device;
  }
  void model_unloaded(uint64_t /*model*/) noexcept override { --models_on_the_device; }
};

class FailingBackend : public PlainBackend {
 public:
  std::unique_ptr<backend::Context> open(const BackendOptions& /*options*/, Precision /*precision*/) const override {
    throw_if_struck();
    return std::make_unique<FailingContext>();
  }
};

TEST(Faults, ABackEndThrowsFromEachCall) {
  backend::register_backend("failing", std::make_shared<FailingBackend>());
  const LoadOptions options{.backends = {"failing"}};
  int point = 0;
  while (is_struck([&] { eventful_model(options); }, point)) ++point;
  EXPECT_GT(point, 10);
  EXPECT_EQ(models_on_the_device, 0);
  expect_harmless_faults(eventful_model(options), {}, 6);
}

#if defined(__x86_64__) || defined(__ARM_FP)
// Not every C library can show the mode, or set traps.
#ifdef FE_DFL_MODE
std::string float_mode() {
  femode_t mode{};
  fegetmode(&mode);
  return {reinterpret_cast<const char*>(&mode), sizeof mode};
}

/// Rounds upwards, flushes denormals and traps on everything while `action` lasts, which must leave that as it is.
void in_a_strange_mode(const std::function<void()>& action) {
  std::fenv_t usual;
  std::feholdexcept(&usual);
  std::array<std::string, 2> modes;
  {
    const ScopedDenormals flushing(Denormals::Flush);
    std::fesetround(FE_UPWARD);
    feenableexcept(FE_ALL_EXCEPT);
    modes[0] = float_mode();
    action();
    modes[1] = float_mode();
  }
  std::fesetenv(&usual);
  EXPECT_EQ(modes[0], modes[1]);
}

TEST(CallersFloatMode, ChangesNoResultAndIsKept) {
  Random random(1);
  const Tensor x = random_tensor(random, kFloat, {4, 1, 28, 28});
  x.data<float>()[0] = kInfinity;
  for (const std::string backend : {"cpu", "reference"}) {
    const auto results = [&] {
      return Session(Model::load(kDigits, {.backends = {backend}}), {.threads = 2}).run({x});
    };
    Tensors strange;
    in_a_strange_mode([&] { strange = results(); });
    EXPECT_TRUE(matches(strange, results()));
  }
}

TEST(CallersFloatMode, IsKeptByARunThatFails) {
  Session session(eventful_model(), {.cancelled = strikes});
  const Tensor x = eventful_input(1);
  in_a_strange_mode([&] { EXPECT_TRUE(is_struck([&] { session.run({x}); }, 3)); });
}
#endif

TEST(Denormals, AreZeroOnEveryThreadOfARun) {
  Builder builder;
  const auto x = builder.input("x", kFloat, {256, 256});
  builder.output("y", builder.add(MatMul{}, {x, builder.constant(filled(kFloat, {256, 64}, 1e30))}));
  EXPECT_TRUE(matches(Session(builder.build(), {.threads = 2}).run({filled(kFloat, {256, 256}, 1e-40)}),
                      {filled(kFloat, {256, 64}, 0)}));
}
#endif

}  // namespace
}  // namespace ferrule::testing
