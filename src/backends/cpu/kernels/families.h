#pragma once

#include "backends/cpu/kernels/kernels.h"

/// Each source file of this folder enters its kernels into the table, from the namespace of the instruction set that it
/// is being built for. src/CMakeLists.txt says which files are built for which.
#define FERRULE_DECLARE_KERNELS(isa)          \
  namespace ferrule::cpu::isa {               \
  void add_depthwise(Kernels& kernels);       \
  void add_byte_depthwise(Kernels& kernels);  \
  void add_short_depthwise(Kernels& kernels); \
  void add_dot_depthwise(Kernels& kernels);   \
  void add_half_layers(Kernels& kernels);     \
  void add_pooling(Kernels& kernels);         \
  void add_separable_pool(Kernels& kernels);  \
  void add_planar(Kernels& kernels);          \
  void add_winograd(Kernels& kernels);        \
  void add_map(Kernels& kernels);             \
  void add_wide_map(Kernels& kernels);        \
  void add_extremes(Kernels& kernels);        \
  void add_ranking(Kernels& kernels);         \
  void add_running_sums(Kernels& kernels);    \
  void add_sampling(Kernels& kernels);        \
  void add_rows(Kernels& kernels);            \
  void add_recurrent(Kernels& kernels);       \
  void add_probe(Kernels& kernels);           \
  }
