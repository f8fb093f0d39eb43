#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ferrule/list_view.h"
#include "ferrule/model.h"
#include "ferrule/ops/op.h"

namespace ferrule {

/// Makes a model from the descriptors in ferrule/ops.h. A call with a wrong type or shape throws, and changes nothing.
class FERRULE_API Builder {
 public:
  /// A tensor of the graph. It belongs to the builder that made it. The default one is an input that is left out.
  class Value {
   public:
    Value() = default;
    const ElementType& type() const { return type_; }
    /// With Axis::kFree for the sizes that a run decides.
    const Shape& shape() const { return shape_; }

   private:
    friend class Builder;
    uint64_t builder_ = 0;
    size_t index_ = 0;
    ElementType type_;
    Shape shape_;
  };

  Builder();
  Builder(Builder&& other) noexcept;
  Builder& operator=(Builder&& other) noexcept;
  ~Builder();

  /// A size may be Axis::kFree.
  Value input(const std::string& name, const ElementType& type, const Shape& shape);
  /// Copies the elements. Training knows a weight by its name.
  Value constant(const Tensor& tensor, const std::string& name = {});
  /// An int64 vector, as operators take for shapes and positions.
  Value integers(ListView<int64_t> numbers);

  /// Adds an operator, and returns its first output.
  Value add(const Op& op, ListView<Value> inputs);
  /// The same with a type for the output, which is how a quantised operator gets its output's scale.
  Value add(const Op& op, ListView<Value> inputs, const ElementType& type);
  /// Returns all the outputs. `types` are for the first of them.
  std::vector<Value> add_node(const Op& op, ListView<Value> inputs, ListView<ElementType> types = {});

  void output(const std::string& name, const Value& value);

  /// Optimises and compiles the graph so far. The builder stays usable.
  Model build(const LoadOptions& options = {}) const;

 private:
  class Impl;
  Value value_at(size_t index) const;

  std::unique_ptr<Impl> impl_;
};

}  // namespace ferrule
