// What only C++ can ask of the opencl back end. Most tests share one small program, since each is slow to compile.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <atomic>
#include <cstdlib>
#include <thread>

#include "ferrule/devices.h"
#include "runtime/models.h"

namespace ferrule::testing {
namespace {

constexpr int64_t kWidth = 8;

Model negation(const BackendOptions& options = {}) {
  Builder builder;
  builder.output("y", builder.add(Unary{UnaryKind::Neg}, {builder.input("x", kFloat, {Axis::kFree, kWidth})}));
  return builder.build({.backends = {"opencl"}, .backend_options = {{"opencl", options}}});
}

Tensor rows_of(int64_t count, double value) { return filled(kFloat, {count, kWidth}, value).clone(); }

class CallersQueue : public ::testing::Test {
 protected:
  CallersQueue() {
    cl_platform_id platform = nullptr;
    cl_device_id device = nullptr;
    clGetPlatformIDs(1, &platform, nullptr);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    queue = clCreateCommandQueue(context, device, 0, nullptr);
  }
  ~CallersQueue() override {
    for (const cl_mem buffer : buffers) clReleaseMemObject(buffer);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
  }

  cl_mem buffer_of(const Tensor& tensor, cl_mem_flags access = CL_MEM_READ_WRITE) {
    return buffers.emplace_back(
        clCreateBuffer(context, access | CL_MEM_COPY_HOST_PTR, tensor.byte_size(), tensor.data(), nullptr));
  }
  Tensor on_device(const Tensor& tensor) { return device_tensor(kFloat, tensor.shape(), buffer_of(tensor)); }

  cl_context context;
  cl_command_queue queue;
  std::vector<cl_mem> buffers;
};

TEST_F(CallersQueue, ItsBuffersAreUsedInPlace) {
  Session session(negation({.queue = queue}));
  const Tensor result = rows_of(2, 0);
  session.run_into({on_device(rows_of(2, 3))}, {result});
  EXPECT_TRUE(matches(result, rows_of(2, -3)));

  const Tensor x = on_device(rows_of(2, 5));
  session.run_into({x}, {on_device(result)});
  clEnqueueReadBuffer(queue, buffers.back(), CL_TRUE, 0, result.byte_size(), result.data(), 0, nullptr, nullptr);
  EXPECT_TRUE(matches(result, rows_of(2, -5)));
  EXPECT_EQ(session.profile({x}).front().bytes, 0);

  EXPECT_TRUE(matches(session.run({rows_of(2, 7)})[0], rows_of(2, -7)));
}

TEST_F(CallersQueue, AWrongBufferIsRefused) {
  const Tensor too_large = device_tensor(kFloat, {3, kWidth}, buffer_of(rows_of(2, 1)));
  EXPECT_TRUE(fails_with([&] { Session(negation({.queue = queue})).run({too_large}); }, "cl_mem of only 64"));
  EXPECT_TRUE(fails_with([&] { Session(negation()).run({on_device(rows_of(2, 1))}); }, "must belong to the context"));
}

TEST_F(CallersQueue, AKernelKeepsToABuffersAccess) {
  Session session(negation({.queue = queue}));
  const Tensor host = rows_of(2, 1);
  const Tensor read_only = device_tensor(kFloat, host.shape(), buffer_of(host, CL_MEM_READ_ONLY));
  const Tensor write_only = device_tensor(kFloat, host.shape(), buffer_of(host, CL_MEM_WRITE_ONLY));
  EXPECT_TRUE(fails_with([&] { session.run({write_only}); }, "write-only"));
  EXPECT_TRUE(fails_with([&] { session.run_into({host}, {read_only}); }, "read-only"));
  EXPECT_TRUE(matches(session.run({read_only})[0], rows_of(2, -1)));
}

class LimitedAllocator : public Allocator {
 public:
  std::shared_ptr<void> allocate(size_t bytes, size_t alignment) override {
    if (bytes > 4096) return {};
    ++living;
    return {std::aligned_alloc(alignment, 4096), [this](void* memory) {
              std::free(memory);
              --living;
            }};
  }
  std::atomic<int> living = 0;
};

TEST(OpenCl, TakesTheCallersMemoryAndSurvivesItsEnd) {
  const auto allocator = std::make_shared<LimitedAllocator>();
  {
    Session session(negation({.allocator = allocator}));
    EXPECT_TRUE(matches(session.run({rows_of(2, 1)})[0], rows_of(2, -1)));
    EXPECT_GT(allocator->living, 0);
    EXPECT_TRUE(fails_with([&] { session.run({rows_of(1000, 1)}); }, "out of memory"));
    EXPECT_TRUE(matches(session.run({rows_of(2, 4)})[0], rows_of(2, -4)));
  }
  EXPECT_EQ(allocator->living, 0);
}

TEST(OpenCl, AFlooredQuotientDoesNotDependOnHowTheDivisionRounds) {
  Builder builder;
  const auto dividends = builder.input("a", kFloat, {5});
  builder.output("y", builder.add(Binary{BinaryKind::FloorDiv}, {dividends, builder.input("b", kFloat, {5})}));
  Session session(builder.build({.backends = {"opencl"}}));
  // The float nearest to 0.1 is a little more, though 1 divided by it rounds to 10.
  const Tensors results = session.run({floats({5}, {6, -7, 7, 1, -6}), floats({5}, {3, 2, -2, 0.1, -3})});
  EXPECT_TRUE(matches(results[0], floats({5}, {2, -4, -4, 9, 2})));
}

TEST(OpenCl, AFusedChainRoundsEachOperator) {
  Builder builder;
  const auto x = builder.input("x", kFloat, {1});
  const auto square = builder.add(Binary{BinaryKind::Mul}, {x, x});
  builder.output("y", builder.add(Binary{BinaryKind::Sub}, {square, builder.input("rounded", kFloat, {1})}));
  const Tensors inputs{floats({1}, {1 + 0x1p-13}), floats({1}, {1 + 0x1p-12})};
  EXPECT_EQ(*Session(builder.build({.backends = {"opencl"}})).run(inputs)[0].data<float>(), 0);
}

TEST(OpenCl, ALongChainKeepsToTheCountOfArguments) {
  Builder builder;
  const ElementType type(DataType::Int8, 0.5F, 1);
  auto y = builder.input("x", type, {4});
  for (int link = 0; link < 40; ++link) y = builder.add(Unary{UnaryKind::Neg}, {y}, {DataType::Int8, 0.5F, link});
  builder.output("y", y);
  Session session(builder.build({.backends = {"opencl"}}));
  const Tensor x = filled(type, {4}, 3).clone();
  EXPECT_TRUE(matches(session.run({x})[0], filled(y.type(), {4}, 3)));
}

TEST(OpenCl, RowsThatDoNotFitACacheFailTheRun) {
  Builder builder;
  const auto cache = builder.input("cache", kFloat, {1, 1, 3, 1});
  const auto rows = builder.input("rows", kFloat, {1, 1, 2, 1});
  builder.output("y", builder.add(UpdateCache{}, {cache, rows, builder.input("start", DataType::Int64, {1})}));
  Session session(builder.build({.backends = {"opencl"}}));
  const auto update_at = [&](double start) {
    return session.run({floats({1, 1, 3, 1}, {1, 2, 3}), floats({1, 1, 2, 1}, {8, 9}),
                        filled(DataType::Int64, {1}, start).clone()})[0];
  };
  for (const double start : {-1.0, 2.0, 0x1p40}) EXPECT_TRUE(fails_with([&] { update_at(start); }, "do not fit"));
  EXPECT_TRUE(matches(update_at(1), floats({1, 1, 3, 1}, {1, 8, 9})));
}

TEST(OpenCl, SessionsTakeTurnsWhileTheWorkspaceGrows) {
  const Model model = negation();
  std::vector<std::jthread> threads;
  for (int own = 1; own <= 3; ++own) {
    threads.emplace_back([&model, own] {
      Session session(model);
      for (int64_t run = 0; run < 30; ++run) {
        const int64_t rows = 1 + run % 10 * own * 7;
        EXPECT_TRUE(matches(session.run({rows_of(rows, own)})[0], rows_of(rows, -own)));
      }
    });
  }
}

}  // namespace
}  // namespace ferrule::testing
