// Builds an edge detector from descriptors, and then prepares one operator on its own.

#include <ferrule/builder.h>
#include <ferrule/ops.h>
#include <ferrule/prepared_op.h>

#include <iostream>
#include <vector>

using namespace ferrule;

int main() try {
  std::vector<float> taps{-1, 1};
  Builder builder;
  const auto signal = builder.input("signal", DataType::Float32, {1, Axis::kFree, 1});
  const auto weights = builder.constant(Tensor(DataType::Float32, {1, 2, 1}, taps.data()));
  const auto steps = builder.add(Conv{}, {signal, weights});
  builder.output("edges", builder.add(Unary{.kind = UnaryKind::Abs}, {steps}));

  std::vector<float> samples{0, 0, 5, 5, 2};
  Session session(builder.build());
  const Tensor edges = session.run({Tensor(DataType::Float32, {1, 5, 1}, samples.data())})[0];
  for (int64_t k = 0; k < edges.size(); ++k) std::cout << edges.data<float>()[k] << ' ';

  PreparedOp steepest(ArgReduce{.axis = 1}, {edges});
  steepest.run();
  std::cout << "steepest at " << *steepest.output().data<int64_t>() << '\n';
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
