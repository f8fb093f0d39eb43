#include "quantize/weights/hessian.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "base/fail.h"
#include "base/thread_pool.h"
#include "ops/convolution.h"
#include "ops/product.h"
#include "ops/term.h"
#include "ops/window.h"

namespace ferrule::quantizer {
namespace {

/// Rounding a weight costs half this many multiply-adds.
constexpr int64_t kMostBlockTerms = 1536;
/// About how many patches a Hessian is made from, if the samples have that many: ten for each term of a block.
constexpr int64_t kPatches = 16384;
/// So many are gathered for one GEMM.
constexpr int64_t kPendingPatches = 256;
/// The floats that one pass holds: 512 MiB.
constexpr int64_t kMostFloats = int64_t{1} << 27;

/// Takes [patches, blocks, terms], and gives [blocks, terms, terms].
Model outer_products() {
  Graph graph;
  const Term x(graph, graph.add_input("x", {DataType::Float32, {Dim::fresh(), Dim::fresh(), Dim::fresh()}}));
  graph.add_output(x.transpose({1, 2, 0}).matmul(x.transpose({1, 0, 2})));
  return model_of(graph, signature_of(graph), {}, {});
}

/// `products` are sums over `patches`.
Hessian::Block factor(const float* products, int64_t size, int64_t patches) {
  const auto diagonal = [&](int64_t k) { return products[k * size + k]; };
  Hessian::Block block{std::vector<int32_t>(size), Floats(size * size)};
  std::vector<std::pair<float, int32_t>> ranked;
  float mean = 0;
  for (int32_t k = 0; k < size; ++k) {
    ranked.emplace_back(diagonal(k), k);
    mean += diagonal(k) / static_cast<float>(size);
  }
  std::ranges::sort(ranked);
  for (int64_t k = 0; k < size; ++k) block.order[k] = ranked[k].second;

  // GPTQ's damping is 1% of the mean. Few patches also show correlations that are chance, so those are trusted less.
  constexpr float kDamping = 0.01F;
  const float unit = mean > 0 ? 1 / mean : 0;
  const float distrust = 1 + static_cast<float>(size) / static_cast<float>(std::max<int64_t>(patches, 1));
  for (int64_t i = 0; i < size; ++i) {
    float* row = &block.cholesky[i * size];
    for (int64_t j = 0; j < i; ++j) {
      const float* above = &block.cholesky[j * size];
      row[j] = (products[block.order[i] * size + block.order[j]] * unit - dot(row, above, j)) / above[j];
    }
    const float own = diagonal(block.order[i]) * unit * distrust + kDamping;
    row[i] = std::sqrt(std::max(own - dot(row, row, i), kDamping));
  }
  return block;
}

/// The sums for the products that read the same patches.
class PatchSums {
 public:
  explicit PatchSums(const Node& product)
      : product_(&product), shape_(Matrix::shape_of(product)), terms_(shape_.groups * shape_.columns) {
    block_ = std::min(shape_.columns, kMostBlockTerms);
    while (shape_.columns % block_ != 0) --block_;
  }

  Value* input() const { return product_->input(kInput); }
  int64_t floats() const { return terms_ * (block_ + kPendingPatches); }
  bool serves(const Node& other) const {
    return other.input(kInput) == input() && !other.as<Conv>() && !product_->as<Conv>();
  }

  /// Takes at most `most` of the patches of `x`, at random.
  void add(const Tensor& x, int64_t most, Session& multiplier) {
    WindowAxes axes;
    int64_t places = 1;
    int64_t pixels = 1;
    for (size_t a = 0; product_->as<Conv>() && a + 2 < x.rank(); ++a) {
      const int64_t kernel = product_->input(kWeights)->shape[a + 1].number();
      axes.push_back(product_->as<Conv>()->window.along(a, x.shape()[a + 1], kernel));
      places *= axes.back().output;
      pixels *= axes.back().input;
    }
    const int64_t image = pixels * x.shape().back();
    const int64_t count = x.size() / image * places;
    for (int64_t k = 0; k < std::min(count, most); ++k) {
      const int64_t index = count <= most ? k : static_cast<int64_t>(random_() % count);
      gather(x.data<float>() + index / places * image, axes, index % places);
      if (std::ssize(pending_) == kPendingPatches * terms_) multiply(multiplier);
    }
  }

  Hessian finish(Session& multiplier) {
    multiply(multiplier);
    const float share = 1 / static_cast<float>(std::max<int64_t>(patches_, 1));
    Hessian hessian{.block_size = block_};
    for (int64_t k = 0; k < terms_; ++k) {
      hessian.means.push_back(sums_[k] * share);
      hessian.mean_squares.push_back(products_[k * block_ + k % block_] * share);
      require(std::isfinite(hessian.mean_squares[k]), "the samples give ", describe(*product_),
              " an input that is not finite; check how they are normalised");
    }
    for (int64_t first = 0; first < terms_; first += block_)
      hessian.blocks.push_back(factor(&products_[first * block_], block_, patches_));
    products_ = Floats();
    pending_ = Floats();
    return hessian;
  }

  /// Indices of the products.
  std::vector<size_t> users;

 private:
  void gather(const float* image, const WindowAxes& axes, int64_t place) {
    Shape position(axes.size());
    for (size_t a = axes.size(); a-- > 0; place /= axes[a].output) position[a] = place % axes[a].output;
    pending_.reserve(kPendingPatches * terms_);
    pending_.resize(pending_.size() + terms_);
    float* patch = &pending_[pending_.size() - terms_];
    const int64_t channels = terms_ / shape_.taps;
    for_each_tap(axes, position, [&](int64_t tap, int64_t pixel) {
      for (int64_t c = 0; c < channels; ++c) patch[c * shape_.taps + tap] = image[pixel * channels + c];
    });
  }

  void multiply(Session& multiplier) {
    sums_.resize(terms_);
    products_.resize(terms_ * block_);
    const int64_t count = std::ssize(pending_) / terms_;
    if (count == 0) return;
    for (int64_t r = 0; r < count; ++r) add_scaled(sums_.data(), &pending_[r * terms_], 1, terms_);
    const Tensor more =
        multiplier.run({Tensor(DataType::Float32, {count, terms_ / block_, block_}, pending_.data())})[0];
    add_scaled(products_.data(), more.data<float>(), 1, more.size());
    patches_ += count;
    pending_.clear();
  }

  const Node* product_;
  Matrix shape_;
  int64_t terms_;
  int64_t block_;
  int64_t patches_ = 0;
  Floats pending_;
  Floats sums_;
  Floats products_;
  std::mt19937_64 random_;  // NOLINT(bugprone-random-generator-seed): the same data gives the same file.
};

}  // namespace

void for_each_hessian(const Observer& observer, const Graph& graph, const std::vector<const Node*>& products,
                      const Samples& samples, FunctionRef<void(size_t, const Hessian&)> use) {
  std::vector<PatchSums> all;
  for (size_t k = 0; k < products.size(); ++k) {
    const auto found = std::ranges::find_if(all, [&](const PatchSums& sums) { return sums.serves(*products[k]); });
    (found != all.end() ? *found : all.emplace_back(*products[k])).users.push_back(k);
  }
  std::vector<Session> multipliers(observer.threads, Session(outer_products(), {.threads = 1}));
  const int64_t from_each = kPatches / static_cast<int64_t>(samples.size());

  for (std::span<PatchSums> left = all; !left.empty();) {
    Values inputs;
    for (int64_t floats = 0; inputs.size() < left.size() && floats < kMostFloats;) {
      floats += left[inputs.size()].floats();
      inputs.push_back(left[inputs.size()].input());
    }
    observer.observe(graph, inputs, samples, "measuring correlations",
                     [&](size_t k, const Tensor& x, int thread) { left[k].add(x, from_each, multipliers[thread]); });
    std::vector<Hessian> hessians(inputs.size());
    parallel_for(observer.threads, std::ssize(inputs),
                 [&](int64_t k, int thread) { hessians[k] = left[k].finish(multipliers[thread]); });
    for (size_t k = 0; k < inputs.size(); ++k) {
      for (const size_t user : left[k].users) use(user, hessians[k]);
      observer.report("rounding weights", k + 1, inputs.size());
    }
    left = left.subspan(inputs.size());
  }
}

}  // namespace ferrule::quantizer
