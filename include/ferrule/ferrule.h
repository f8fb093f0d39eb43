/* The C API. Its functions are the C++ API's, which documents their behaviour at more length.
 *
 * A function that can fail returns a status, and ferrule_last_error() then says why. Whatever a function creates, the
 * caller frees; the `free` functions accept NULL. A signature is a name, or NULL for the main one. A model may be used
 * by many threads at once, and a session by one at a time. */
#ifndef FERRULE_FERRULE_H
#define FERRULE_FERRULE_H

#include <stddef.h>
#include <stdint.h>

#include "ferrule/export.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ferrule_options ferrule_options;
typedef struct ferrule_model ferrule_model;
typedef struct ferrule_session ferrule_session;
typedef struct ferrule_language_model ferrule_language_model;
typedef struct ferrule_tensor ferrule_tensor;
typedef struct ferrule_attributes ferrule_attributes;

typedef enum ferrule_status { FERRULE_OK = 0, FERRULE_FAILED = 1, FERRULE_CANCELLED = 2 } ferrule_status;

/* One of the constants below. */
typedef int32_t ferrule_type;
enum {
  FERRULE_FLOAT32,
  FERRULE_FLOAT16,
  FERRULE_BFLOAT16,
  FERRULE_FLOAT64,
  FERRULE_INT8,
  FERRULE_UINT8,
  FERRULE_INT16,
  FERRULE_UINT16,
  FERRULE_INT32,
  FERRULE_UINT32,
  FERRULE_INT64,
  FERRULE_UINT64,
  FERRULE_BOOL,
  FERRULE_INT4,
  FERRULE_UINT4
};

#define FERRULE_MAX_RANK 8

/* A type and a shape. A size or a rank that is not known yet is -1. */
typedef struct ferrule_spec {
  ferrule_type type;
  int32_t rank;
  int64_t shape[FERRULE_MAX_RANK];
} ferrule_spec;

/* An input or output. Its pointers last as long as the model. */
typedef struct ferrule_port {
  const char* name;
  ferrule_spec spec;
  /* real = scale * (stored - zero_point). There is no pair, one for the tensor, or one for each index along `axis`. */
  size_t scale_count;
  const float* scales;
  const int32_t* zero_points;
  int32_t axis;
} ferrule_port;

FERRULE_API const char* ferrule_version(void);
/* Of this thread's latest failure. It lasts until the next. */
FERRULE_API const char* ferrule_last_error(void);

/* Tensors */

/* Views row-major memory, which must outlive the tensor; or allocates, if `memory` is NULL. */
FERRULE_API ferrule_status ferrule_tensor_new(const ferrule_spec* spec, void* memory, ferrule_tensor** tensor);
FERRULE_API void ferrule_tensor_free(ferrule_tensor* tensor);
FERRULE_API void ferrule_tensor_spec(const ferrule_tensor* tensor, ferrule_spec* spec);
FERRULE_API void* ferrule_tensor_data(const ferrule_tensor* tensor);
FERRULE_API size_t ferrule_tensor_bytes(const ferrule_tensor* tensor);

/* Options for loading. They may be freed once the model is loaded. */

FERRULE_API ferrule_status ferrule_options_new(ferrule_options** options);
FERRULE_API void ferrule_options_free(ferrule_options* options);
FERRULE_API ferrule_status ferrule_options_set_backends(ferrule_options* options, const char* const* names,
                                                        size_t count);
/* Adds a folder in which to look for back ends that are plug-ins. */
FERRULE_API ferrule_status ferrule_options_add_plugin_folder(ferrule_options* options, const char* folder);
/* One of a plug-in's own settings, such as "device" of "opencl". */
FERRULE_API ferrule_status ferrule_options_set_backend_option(ferrule_options* options, const char* backend,
                                                              const char* name, const char* value);
/* If `fast` is not 0, a back end may multiply in a 16-bit float type, where its device is faster at that. */
FERRULE_API ferrule_status ferrule_options_set_fast_precision(ferrule_options* options, int fast);
/* The most threads that pack the weights. 0, the default, is all the cores that the process may use. */
FERRULE_API ferrule_status ferrule_options_set_threads(ferrule_options* options, int threads);
/* Makes an input for which the file has a value one that every run gives. It follows the other inputs. */
FERRULE_API ferrule_status ferrule_options_add_input(ferrule_options* options, const char* name);
/* Fixes the free sizes of an input. A size of -1 stays as it is. */
FERRULE_API ferrule_status ferrule_options_set_shape(ferrule_options* options, const char* name, const int64_t* sizes,
                                                     size_t rank);
/* By default the model's files are read, and only what a run needs stays in memory. If `map` is 0, all of it stays. If
 * not, the files are mapped, and must not be written to while the model lives. */
FERRULE_API ferrule_status ferrule_options_set_map_files(ferrule_options* options, int map);
/* Feeds an output of each run to an input of the next. Both then belong to the session, and are no longer ports. */
FERRULE_API ferrule_status ferrule_options_add_state(ferrule_options* options, const char* output, const char* input);
/* Adds a tensor, which may be an inner one, to those that the model gives in place of its own outputs. */
FERRULE_API ferrule_status ferrule_options_add_output(ferrule_options* options, const char* name);
/* Raises or lowers one of the limits in ferrule/model_limits.h, such as "tensor_bytes". */
FERRULE_API ferrule_status ferrule_options_set_limit(ferrule_options* options, const char* name, uint64_t value);

/* The functions of a custom operator return NULL, or a message that says why they failed. The shape rule fills in
 * `outputs`. An input that the node leaves out has the shape [0] there, and is NULL in a run. */
typedef const char* (*ferrule_infer_function)(void* user, const ferrule_attributes* attributes,
                                              const ferrule_spec* inputs, size_t input_count, ferrule_spec* outputs);
typedef const char* (*ferrule_run_function)(void* user, const ferrule_attributes* attributes,
                                            const ferrule_tensor* const* inputs, size_t input_count,
                                            const ferrule_tensor* const* outputs);
/* `user` must outlive the model and its sessions. */
FERRULE_API ferrule_status ferrule_options_add_custom_op(ferrule_options* options, const char* name,
                                                         size_t output_count, ferrule_infer_function infer,
                                                         ferrule_run_function run, void* user);
/* Copies at most `capacity` of an attribute's numbers, and returns how many it has: 0 if it is missing. */
FERRULE_API size_t ferrule_attribute_numbers(const ferrule_attributes* attributes, const char* name, double* numbers,
                                             size_t capacity);
/* NULL if there is no such string. `size` may be NULL. */
FERRULE_API const char* ferrule_attribute_string(const ferrule_attributes* attributes, const char* name, size_t* size);

/* Models. `options` may be NULL. */

FERRULE_API ferrule_status ferrule_model_load(const char* path, const ferrule_options* options, ferrule_model** model);
/* Copies the bytes. */
FERRULE_API ferrule_status ferrule_model_from_bytes(const void* bytes, size_t size, const ferrule_options* options,
                                                    ferrule_model** model);
/* Its sessions stay usable. */
FERRULE_API void ferrule_model_free(ferrule_model* model);
FERRULE_API ferrule_status ferrule_model_count_ports(const ferrule_model* model, const char* signature, size_t* inputs,
                                                     size_t* outputs);
FERRULE_API ferrule_status ferrule_model_input(const ferrule_model* model, const char* signature, size_t index,
                                               ferrule_port* port);
FERRULE_API ferrule_status ferrule_model_output(const ferrule_model* model, const char* signature, size_t index,
                                                ferrule_port* port);
/* The name of an entry point besides the main one; NULL past the last. */
FERRULE_API const char* ferrule_model_signature(const ferrule_model* model, size_t index);
/* NULL if there is no such entry. A value may be binary; `size` may be NULL. */
FERRULE_API const char* ferrule_model_metadata(const ferrule_model* model, const char* key, size_t* size);

/* Sessions */

/* 0 threads is all the cores that the process may use. */
FERRULE_API ferrule_status ferrule_session_new(const ferrule_model* model, int32_t threads, ferrule_session** session);
FERRULE_API void ferrule_session_free(ferrule_session* session);
/* `cancelled`, unless NULL, is asked before each step. Once it returns non-zero, the run ends as FERRULE_CANCELLED. */
FERRULE_API void ferrule_session_set_cancelled(ferrule_session* session, int (*cancelled)(void* user), void* user);

/* Takes the inputs, and creates the outputs, in the model's order. */
FERRULE_API ferrule_status ferrule_session_run(ferrule_session* session, const char* signature,
                                               ferrule_tensor* const* inputs, size_t input_count,
                                               ferrule_tensor** outputs, size_t output_count);
/* Writes to the caller's tensors instead. NULL drops an output. */
FERRULE_API ferrule_status ferrule_session_run_into(ferrule_session* session, const char* signature,
                                                    ferrule_tensor* const* inputs, size_t input_count,
                                                    ferrule_tensor* const* outputs, size_t output_count);
/* Plans and allocates for inputs of these shapes, so that ferrule_session_run_into need not. */
FERRULE_API ferrule_status ferrule_session_prepare(ferrule_session* session, const char* signature,
                                                   const ferrule_spec* inputs, size_t input_count);

/* Creates a copy of a state. */
FERRULE_API ferrule_status ferrule_session_state(const ferrule_session* session, const char* name,
                                                 ferrule_tensor** value);
FERRULE_API ferrule_status ferrule_session_set_state(ferrule_session* session, const char* name,
                                                     const ferrule_tensor* value);
FERRULE_API ferrule_status ferrule_session_reset_state(ferrule_session* session);

/* Language models, each for one thread at a time */

/* Of `options`, which may be NULL, the threads, the precision, the limits and the back ends count. A `context` of 0 is
 * the model's own, and `cache` is FERRULE_FLOAT16 or FERRULE_FLOAT32. */
FERRULE_API ferrule_status ferrule_language_model_load(const char* path, const ferrule_options* options,
                                                       int64_t context, ferrule_type cache,
                                                       ferrule_language_model** model);
FERRULE_API void ferrule_language_model_free(ferrule_language_model* model);
FERRULE_API void ferrule_language_model_set_cancelled(ferrule_language_model* model, int (*cancelled)(void* user),
                                                      void* user);
FERRULE_API size_t ferrule_language_model_vocabulary(const ferrule_language_model* model);
/* Those that it has read. Like the logits, they last until the next call that changes the model. */
FERRULE_API const int32_t* ferrule_language_model_tokens(const ferrule_language_model* model, size_t* count);
/* `logits` may be NULL. */
FERRULE_API ferrule_status ferrule_language_model_feed(ferrule_language_model* model, const int32_t* tokens,
                                                       size_t count, const float** logits);
/* Forgets all but the first `length` tokens. */
FERRULE_API ferrule_status ferrule_language_model_cut(ferrule_language_model* model, size_t length);

/* A negative `seed` or `max_tokens` is none. */
typedef struct ferrule_generation_options {
  float temperature;
  int64_t top_k;
  float top_p;
  float min_p;
  int64_t seed;
  const int32_t* stop;
  size_t stop_count;
  int64_t max_tokens;
  int drafts;
} ferrule_generation_options;

FERRULE_API ferrule_generation_options ferrule_generation_defaults(void);
/* Gives each new token to `on_token`, until that returns 0. `options` may be NULL. */
FERRULE_API ferrule_status ferrule_language_model_generate(ferrule_language_model* model, const int32_t* prompt,
                                                           size_t count, const ferrule_generation_options* options,
                                                           int (*on_token)(void* user, int32_t token), void* user);

#ifdef __cplusplus
}
#endif

#endif
