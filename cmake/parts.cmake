# The parts that a build may leave out, as firmware does. The code sees each as FERRULE_WITH_NAME, 1 or 0.

set(left_out "")
set(part_definitions "")
# The option is on by default. The part is left out too if any of the further ones, which it needs, is.
macro(add_part name description)
  option(FERRULE_WITH_${name} "${description}" ON)
  set(with_${name} 1)
  foreach(needed ${name} ${ARGN})
    if(NOT FERRULE_WITH_${needed} OR NOT with_${needed})
      set(with_${name} 0)
    endif()
  endforeach()
  if(NOT with_${name})
    string(APPEND left_out "\"${name}\", ")
  endif()
endmacro()

add_part(ONNX "Read and write ONNX models")
add_part(TFLITE "Read TFLite models")
add_part(ARMNN "Read Arm NN models")
add_part(TRAINING "Gradients, trainers and fine-tuning")
add_part(QUANTIZER "The quantiser" ONNX)

# Each architecture's baseline always stays: the portable kernels, or NEON on AArch64.
string(TOLOWER "${CMAKE_SYSTEM_PROCESSOR}" processor)
set(architecture other)
if(processor MATCHES "^(x86_64|amd64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  set(architecture x86_64)
  add_part(AVX2 "Kernels for AVX2")
  add_part(AVXVNNI "Kernels for AVX-VNNI" AVX2)
  add_part(AVX512 "Kernels for AVX-512" AVX2)
  add_part(AVX512VNNI "Kernels for AVX-512 with VNNI" AVX512)
  add_part(AVX512BF16 "Kernels for AVX-512 with bfloat16" AVX512VNNI)
elseif(processor MATCHES "^(aarch64|arm64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  set(architecture aarch64)
  add_part(NEONDOT "Kernels for Arm's dot product and float16")
  add_part(NEONI8MM "Kernels for Arm's int8 matrix instructions" NEONDOT)
  add_part(NEONBF16 "Kernels for Arm's bfloat16" NEONI8MM)
elseif(processor MATCHES "^(arm|aarch64)" AND CMAKE_SIZEOF_VOID_P EQUAL 4)
  set(architecture arm)
  add_part(NEON32 "Kernels for NEON")
endif()

foreach(name ONNX TFLITE ARMNN TRAINING QUANTIZER AVX2 AVXVNNI AVX512 AVX512VNNI AVX512BF16 NEON32 NEONDOT NEONI8MM NEONBF16)
  if(NOT with_${name})
    set(with_${name} 0)
  endif()
  string(APPEND part_definitions "#define FERRULE_WITH_${name} ${with_${name}}\n")
endforeach()
file(CONFIGURE OUTPUT generated/build_options.h @ONLY CONTENT [[
#pragma once

#define FERRULE_VERSION "@PROJECT_VERSION@"
#define FERRULE_LIBRARY_FOLDER "@CMAKE_INSTALL_LIBDIR@"
#define FERRULE_LEFT_OUT @left_out@
@part_definitions@]])
set(generated_headers ${PROJECT_BINARY_DIR}/generated)

if(NOT with_TFLITE)
  set(FERRULE_BUILD_DELEGATE OFF)
endif()
if(NOT (with_ONNX AND with_TFLITE AND with_ARMNN AND with_TRAINING AND with_QUANTIZER) AND (with_python OR FERRULE_BUILD_TESTS))
  message(FATAL_ERROR "The Python package and the tests need every format, training and the quantiser")
endif()

# The folders of src/base/system, and of the tests, that belong to other systems.
if(WIN32)
  set(other_systems "/(posix|linux|macos)/[^/]*$")
elseif(APPLE)
  set(other_systems "/(linux|windows)/[^/]*$")
else()
  set(other_systems "/(macos|windows)/[^/]*$")
endif()
