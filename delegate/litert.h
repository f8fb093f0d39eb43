#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

// The part of LiteRT's C interface that a delegate meets. LiteRT publishes no headers to build against, and it only
// ever appends to these structs, so their layouts are declared here. One that LiteRT owns stops at the last field used.
namespace ferrule::delegate::litert {

enum class Status : int { Ok, Error };

/// A count, and then that many items.
template <class T>
struct Array {
  int size;
  std::span<const T> items() const { return {reinterpret_cast<const T*>(this + 1), static_cast<size_t>(size)}; }
};

template <class T>
std::span<const T> items_of(const Array<T>* array) {
  return array ? array->items() : std::span<const T>();
}

enum class Allocation : int { None, Constant, Arena, PersistentArena, Dynamic };
enum class QuantizationKind : int { None, Affine };

struct AffineQuantization {
  Array<float>* scales;
  Array<int>* zero_points;
  int32_t axis;
};

struct SparseAxis {
  int format;
  int dense_size;
  Array<int>* segments;
  Array<int>* indices;
};

struct Sparsity {
  Array<int>* traversal_order;
  Array<int>* block_map;
  SparseAxis* axes;
  int axis_count;
};

struct Delegate;

struct Tensor {
  int type;
  void* data;
  Array<int>* shape;
  float first_scale;
  int32_t first_zero_point;
  Allocation allocation;
  size_t bytes;
  const void* file;
  const char* name;
  Delegate* delegate;
  int buffer_handle;
  bool is_stale;
  bool is_variable;
  QuantizationKind quantization_kind;
  AffineQuantization* quantization;
  Sparsity* sparsity;
  const Array<int>* shape_signature;
};

struct Node {
  Array<int>* inputs;
  Array<int>* outputs;
  Array<int>* intermediates;
  Array<int>* temporaries;
  void* user_data;
  void* builtin_options;
  const void* custom_options;
  int custom_options_size;
};

struct Context;

struct Registration {
  void* (*init)(Context*, const char* buffer, size_t length);
  void (*free)(Context*, void* user_data);
  Status (*prepare)(Context*, Node*);
  Status (*invoke)(Context*, Node*);
  const char* (*profiling_string)(const Context*, const Node*);
  int32_t builtin_code;
  const char* custom_name;
  int version;
  void* external;
  void* async_kernel;
  uint64_t in_place;
};

/// Nodes that become one node of the delegate's, and the tensors at their boundary.
struct Partition {
  Delegate* delegate;
  Array<int>* nodes;
  Array<int>* inputs;
  Array<int>* outputs;
};

struct Context {
  size_t tensor_count;
  Status (*get_execution_plan)(Context*, Array<int>** nodes);
  Tensor* tensors;
  void* implementation;
  /// Frees the shape, with `free`.
  Status (*resize_tensor)(Context*, Tensor*, Array<int>* shape);
  void (*report_error)(Context*, const char* format, ...);
  void* add_tensors;
  Status (*get_node)(Context*, int index, Node**, Registration**);
  Status (*replace_nodes)(Context*, Registration, const Array<int>* nodes, Delegate*);
  int recommended_threads;
  void* external_context_functions[2];
  bool allows_float16;
  void* profiler;
  void* microcontroller_functions[5];
  /// The partitions last until the next call.
  Status (*preview_partitions)(Context*, const Array<int>* nodes, Partition** partitions, int* count);
};

/// Without this flag, LiteRT refuses the delegate for any model that has a size which depends on data.
inline constexpr int64_t kAllowsDynamicTensors = 1;

struct Delegate {
  void* data;
  Status (*prepare)(Context*, Delegate*);
  void* buffer_handle_functions[3];
  int64_t flags;
  void* opaque_builder;
};

inline constexpr int32_t kCustomCode = 32;
inline constexpr int32_t kDelegateCode = 51;

}  // namespace ferrule::delegate::litert
