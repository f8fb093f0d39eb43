// Builds a small CNN, trains it from scratch on handwritten digits of 8 x 8 pixels, and saves it as ONNX.
//
// Each line of the data has 64 pixels from 0 to 16 and the digit, between commas, as scikit-learn's digits.csv does.

#include <ferrule/builder.h>
#include <ferrule/ops.h>
#include <ferrule/save.h>
#include <ferrule/training.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iostream>
#include <random>

using namespace ferrule;

struct Digit {
  std::array<float, 64> pixels;
  int64_t label;
};

std::vector<Digit> read_digits(const char* path) {
  std::vector<Digit> digits;
  std::ifstream file(path);
  for (Digit digit{}; file; digits.push_back(digit)) {
    for (float& pixel : digit.pixels) (file >> pixel).ignore();
    if (!(file >> digit.label)) break;
  }
  return digits;
}

Model build_network(std::mt19937& random) {
  Builder builder;
  // Random weights of this spread keep the activations' size from layer to layer.
  const auto weight = [&](const std::string& name, const Shape& shape, int inputs) {
    Tensor tensor(DataType::Float32, shape);
    std::normal_distribution<float> normal(0, std::sqrt(2.0F / static_cast<float>(inputs)));
    std::generate_n(tensor.data<float>(), tensor.size(), [&] { return normal(random); });
    return builder.constant(tensor, name);
  };
  const auto convolve = [&](const std::string& name, const Builder::Value& x, int inputs, int outputs) {
    const Conv conv{.window = {.padding = Padding::SameUpper}};
    const auto y = builder.add(
        conv, {x, weight(name, {outputs, 3, 3, inputs}, 9 * inputs), weight(name + ".bias", {outputs}, 1000)});
    return builder.add(kRelu, {y});
  };

  auto x = builder.input("pixels", DataType::Float32, {Axis::kFree, 8, 8, 1});
  x = builder.add(Normalize{.axes = {1, 2}, .epsilon = 1e-5F}, {x});
  x = convolve("second", convolve("first", x, 1, 16), 16, 32);
  x = builder.add(Pool{.kind = PoolKind::Max, .kernel = {2, 2}, .window = {.strides = {2, 2}}}, {x});
  x = builder.add(MatMul{}, {builder.add(Flatten{1, 4}, {x}), weight("head", {512, 10}, 512)});
  builder.output("probabilities", builder.add(Softmax{.axis = 1}, {x}));
  return builder.build();
}

std::pair<Tensor, Tensor> batch_of(std::span<const Digit> digits) {
  Tensor pixels(DataType::Float32, {std::ssize(digits), 8, 8, 1});
  Tensor labels(DataType::Int64, {std::ssize(digits)});
  for (size_t k = 0; k < digits.size(); ++k) {
    std::ranges::copy(digits[k].pixels, pixels.data<float>() + 64 * k);
    labels.data<int64_t>()[k] = digits[k].label;
  }
  return {pixels, labels};
}

int main(int argc, char** argv) try {
  if (argc != 3) throw Error("usage: train_digits digits.csv digits.onnx");
  // Every fifth digit is held out.
  std::vector<Digit> training;
  std::vector<Digit> held_out;
  for (const Digit& digit : read_digits(argv[1])) {
    ((training.size() + held_out.size()) % 5 == 0 ? held_out : training).push_back(digit);
  }
  if (training.empty()) throw Error("there are no digits in the file");

  std::mt19937 random(0);
  Trainer trainer(build_network(random), {.loss = Loss::CrossEntropy, .optimizer = Optimizer::AdamW});
  constexpr int kEpochs = 20;
  constexpr size_t kBatch = 16;
  for (int epoch = 0; epoch < kEpochs; ++epoch) {
    std::ranges::shuffle(training, random);
    trainer.set_learning_rate(0.005F * static_cast<float>(kEpochs - epoch) / kEpochs);
    for (size_t first = 0; first + kBatch <= training.size(); first += kBatch) {
      const auto [pixels, labels] = batch_of(std::span(training).subspan(first, kBatch));
      trainer.step({pixels}, labels);
    }
  }

  const Model trained = trainer.model();
  const Tensor probabilities = Session(trained).run({batch_of(held_out).first})[0];
  int correct = 0;
  for (size_t k = 0; k < held_out.size(); ++k) {
    const float* row = probabilities.data<float>() + 10 * k;
    correct += std::max_element(row, row + 10) - row == held_out[k].label;
  }
  std::cout << correct << " of " << held_out.size() << " held-out digits are right\n";
  save_onnx(trained, argv[2]);
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
