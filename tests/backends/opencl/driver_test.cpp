// What the back end asks of a driver. The program has its own copies of a few OpenCL functions, which the plug-in finds
// first. They watch or misbehave, and then call the real ones.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <numeric>
#include <thread>

#include "ferrule/devices.h"
#include "runtime/models.h"

namespace {

struct Spy {
  bool lists_a_broken_device = false;
  bool holds_buffers = false;
  std::vector<cl_mem> held;
  size_t launches = 0;
  size_t most_groups = 0;
  size_t bytes_sent = 0;
  size_t bytes_fetched = 0;
} spy;

#define REAL(name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

[[gnu::visibility("default")]] cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room,
                                                     cl_device_id* devices, cl_uint* count) {
  const cl_uint extra = spy.lists_a_broken_device ? 1 : 0;
  if (devices && extra) *devices++ = nullptr;
  const cl_int status = REAL(clGetDeviceIDs)(platform, type, devices ? room - extra : 0, devices, count);
  if (count) *count += extra;
  return status;
}

[[gnu::visibility("default")]] cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void* host,
                                                     cl_int* status) {
  const cl_mem buffer = REAL(clCreateBuffer)(context, flags, bytes, host, status);
  if (spy.holds_buffers) clRetainMemObject(spy.held.emplace_back(buffer));
  return buffer;
}

[[gnu::visibility("default")]] cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                                                             const size_t* offset, const size_t* items,
                                                             const size_t* group, cl_uint count,
                                                             const cl_event* awaited, cl_event* event) {
  ++spy.launches;
  spy.most_groups = std::max(spy.most_groups, items[1] / group[1]);
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, items, group, count, awaited, event);
}

[[gnu::visibility("default")]] cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks,
                                                           size_t offset, size_t bytes, const void* host, cl_uint count,
                                                           const cl_event* awaited, cl_event* event) {
  spy.bytes_sent += bytes;
  return REAL(clEnqueueWriteBuffer)(queue, buffer, blocks, offset, bytes, host, count, awaited, event);
}

[[gnu::visibility("default")]] cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks,
                                                          size_t offset, size_t bytes, void* host, cl_uint count,
                                                          const cl_event* awaited, cl_event* event) {
  spy.bytes_fetched += bytes;
  return REAL(clEnqueueReadBuffer)(queue, buffer, blocks, offset, bytes, host, count, awaited, event);
}
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

namespace ferrule::testing {
namespace {

class Driver : public ::testing::Test {
 protected:
  Driver() { spy = {}; }
  ~Driver() override { spy = {}; }
};

LoadOptions on_device(const BackendOptions& options = {}) {
  return {.backends = {"opencl"}, .backend_options = {{"opencl", options}}};
}

Model negation(const BackendOptions& options = {}) {
  Builder builder;
  builder.output("y", builder.add(Unary{UnaryKind::Neg}, {builder.input("x", kFloat, {Axis::kFree, 8})}));
  return builder.build(on_device(options));
}

::testing::AssertionResult negates(Session& session, double value) {
  return matches(session.run({filled(kFloat, {2, 8}, value).clone()})[0], filled(kFloat, {2, 8}, -value));
}

TEST_F(Driver, ADeviceThatCannotAnswerHidesNoOther) {
  spy.lists_a_broken_device = true;
  Session session(negation({.settings = {{"device", "0"}}}));
  EXPECT_TRUE(negates(session, 1));
}

TEST_F(Driver, TheCallersMemoryLastsUntilTheDriverHasDoneWithIt) {
  struct Counting : Allocator {
    std::shared_ptr<void> allocate(size_t bytes, size_t alignment) override {
      ++living;
      return {std::aligned_alloc(alignment, (bytes / alignment + 1) * alignment), [this](void* memory) {
                std::free(memory);
                --living;
              }};
    }
    std::atomic<size_t> living = 0;
  };
  const auto allocator = std::make_shared<Counting>();
  spy.holds_buffers = true;
  {
    Session session(negation({.allocator = allocator}));
    EXPECT_TRUE(negates(session, 1));
  }
  EXPECT_EQ(allocator->living, spy.held.size());
  std::ranges::for_each(spy.held, clReleaseMemObject);
  // A driver may delete a buffer on a thread of its own.
  for (int waits = 0; waits < 1000 && allocator->living > 0; ++waits)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  EXPECT_EQ(allocator->living, 0);
}

TEST_F(Driver, NoGridHasMoreRowsOfGroupsThanEveryGpuAllows) {
  constexpr int64_t kPixels = 65536 * 64 + 5;
  Builder builder;
  builder.output("y", builder.add(Pool{PoolKind::Max, {2}}, {builder.input("x", kFloat, {1, kPixels, 1})}));
  const Tensor x(kFloat, {1, kPixels, 1});
  std::iota(x.data<float>(), x.data<float>() + kPixels, 0.0F);
  const Tensor y = Session(builder.build(on_device())).run({x})[0];
  EXPECT_TRUE(std::equal(x.data<float>() + 1, x.data<float>() + kPixels, y.data<float>()));
  EXPECT_EQ(spy.most_groups, 65535);
}

TEST_F(Driver, LaterRunsAreOneCommandBuffer) {
  for (const bool records : {true, false}) {
    Session session(negation({.settings = {{"command_buffers", records ? "1" : "0"}}}));
    spy.launches = 0;
    for (int run = 0; run < 20; ++run) EXPECT_TRUE(negates(session, run));
    EXPECT_EQ(spy.launches < 20, records) << spy.launches;
  }
}

TEST_F(Driver, AStateStaysOnADeviceWithItsOwnMemory) {
  constexpr int64_t kStateFloats = 4096;
  Builder builder;
  const auto x = builder.input("x", kFloat, {1});
  const auto after = builder.add(Binary{BinaryKind::Add}, {builder.input("before", kFloat, {kStateFloats}), x});
  builder.output("total", builder.add(Reduce{ReduceKind::Mean, {0}}, {after}));
  builder.output("after", after);
  LoadOptions options = on_device({.settings = {{"family", "nvidia"}}});
  options.states = {{"after", "before"}};
  Session session(builder.build(options));
  session.run({floats({1}, {1})});

  spy.bytes_sent = spy.bytes_fetched = 0;
  EXPECT_EQ(*session.run({floats({1}, {2})})[0].data<float>(), 3);
  EXPECT_EQ(spy.bytes_sent, 64);
  EXPECT_EQ(spy.bytes_fetched, 64);
  EXPECT_TRUE(matches(session.state("before"), filled(kFloat, {kStateFloats}, 3)));
  EXPECT_EQ(*Session(session).run({floats({1}, {4})})[0].data<float>(), 7);
  session.reset_state();
  EXPECT_EQ(*session.run({floats({1}, {5})})[0].data<float>(), 5);
}

}  // namespace
}  // namespace ferrule::testing
