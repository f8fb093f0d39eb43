/* Exercises ferrule.h from C, on the model that test_install.py writes: next = total + Scale(x), and y = -next. */

#include <ferrule/ferrule.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition)                                                                         \
  if (!(condition)) {                                                                             \
    fprintf(stderr, "line %d: %s; last error: %s\n", __LINE__, #condition, ferrule_last_error()); \
    exit(1);                                                                                      \
  }
#define OK(call) EXPECT((call) == FERRULE_OK)
#define FAILS(call, words) EXPECT((call) == FERRULE_FAILED && strstr(ferrule_last_error(), words))

static const char* infer(void* user, const ferrule_attributes* attributes, const ferrule_spec* inputs, size_t count,
                         ferrule_spec* outputs) {
  EXPECT(user && count == 1 && strcmp(ferrule_attribute_string(attributes, "unit", NULL), "cm") == 0);
  EXPECT(!ferrule_attribute_string(attributes, "by", NULL) && !ferrule_attribute_numbers(attributes, "no", NULL, 0));
  outputs[0] = inputs[0];
  return NULL;
}

static const char* scale(void* calls, const ferrule_attributes* attributes, const ferrule_tensor* const* inputs,
                         size_t count, const ferrule_tensor* const* outputs) {
  double by = 0;
  EXPECT(count == 1 && ferrule_attribute_numbers(attributes, "by", &by, 1) == 1);
  ++*(int*)calls;
  const float* x = ferrule_tensor_data(inputs[0]);
  float* y = ferrule_tensor_data(outputs[0]);
  for (size_t k = 0; k < ferrule_tensor_bytes(inputs[0]) / sizeof *x; ++k) y[k] = x[k] * (float)by;
  return x[0] < 0 ? "a negative length" : NULL;
}

static int is_set(void* flag) { return *(int*)flag; }

static int is_mapped(const char* path) {
  char line[4096];
  int found = 0;
  FILE* maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps)) found |= strstr(line, path) != NULL;
  fclose(maps);
  return found;
}

static ferrule_model* load(const char* path, int* calls) {
  static char bytes[4096];
  FILE* file = fopen(path, "rb");
  const size_t size = fread(bytes, 1, sizeof bytes, file);
  fclose(file);

  ferrule_model* model;
  FAILS(ferrule_model_load(path, NULL, &model), "my.Scale");
  EXPECT(!model);
  FAILS(ferrule_model_load(NULL, NULL, &model), "'path' is NULL");

  ferrule_options* options;
  const char* const backends[] = {"reference"};
  OK(ferrule_options_new(&options));
  OK(ferrule_options_set_backends(options, backends, 1));
  OK(ferrule_options_set_threads(options, 1));
  OK(ferrule_options_set_fast_precision(options, 0));
  OK(ferrule_options_add_state(options, "next", "total"));
  OK(ferrule_options_add_custom_op(options, "Scale", 1, infer, scale, calls));
  FAILS(ferrule_options_set_limit(options, "colours", 1), "no limit 'colours'");
  OK(ferrule_options_set_limit(options, "nodes", 2));
  FAILS(ferrule_model_from_bytes(bytes, size, options, &model), "the limit 'nodes' of 2");
  OK(ferrule_options_set_limit(options, "nodes", 3));
  OK(ferrule_model_from_bytes(bytes, size, options, &model));

  ferrule_model* read;
  OK(ferrule_options_set_map_files(options, 0));
  OK(ferrule_model_load(path, options, &read));
  EXPECT(!is_mapped(path));
  ferrule_model_free(read);

  const int64_t too_many_axes[] = {1, 1, 1, 1};
  ferrule_options* fixing;
  OK(ferrule_options_new(&fixing));
  OK(ferrule_options_set_shape(fixing, "", too_many_axes, 4));
  FAILS(ferrule_model_from_bytes(bytes, size, fixing, &read), "cannot have the shape [1, 1, 1, 1]");
  FAILS(ferrule_options_set_shape(fixing, "", NULL, 4), "'sizes' is NULL");
  ferrule_options_free(fixing);

  ferrule_model* inner;
  ferrule_port port;
  OK(ferrule_options_add_output(options, "scaled"));
  OK(ferrule_model_from_bytes(bytes, size, options, &inner));
  OK(ferrule_model_output(inner, NULL, 0, &port));
  EXPECT(strcmp(port.name, "scaled") == 0);
  ferrule_model_free(inner);
  ferrule_options_free(options);
  memset(bytes, 0, sizeof bytes);
  return model;
}

static void describe(const ferrule_model* model) {
  size_t inputs, outputs, size;
  ferrule_port port;
  OK(ferrule_model_count_ports(model, NULL, &inputs, &outputs));
  EXPECT(inputs == 1 && outputs == 1);
  OK(ferrule_model_input(model, NULL, 0, &port));
  EXPECT(strcmp(port.name, "x") == 0 && port.spec.type == FERRULE_FLOAT32 && port.scale_count == 0);
  EXPECT(port.spec.rank == 1 && port.spec.shape[0] == -1);
  FAILS(ferrule_model_output(model, NULL, 1, &port), "no port 1");
  FAILS(ferrule_model_output(model, "other", 0, &port), "no signature 'other'");
  EXPECT(strcmp(ferrule_model_metadata(model, "owner", &size), "me") == 0 && size == 2);
  EXPECT(!ferrule_model_metadata(model, "other", NULL) && !ferrule_model_signature(model, 0));
}

int main(int argc, char** argv) {
  EXPECT(argc == 2 && *ferrule_version());
  int calls = 0;
  ferrule_model* model = load(argv[1], &calls);
  describe(model);
  ferrule_session* session;
  OK(ferrule_session_new(model, 1, &session));
  ferrule_model_free(model);

  const ferrule_spec pair = {FERRULE_FLOAT32, 1, {2}};
  const ferrule_spec nonsense = {99, 1, {2}};
  float x[] = {1, 2}, y[2];
  ferrule_tensor *input, *output, *made;
  FAILS(ferrule_tensor_new(&nonsense, NULL, &input), "no type 99");
  OK(ferrule_tensor_new(&pair, x, &input));
  OK(ferrule_tensor_new(&pair, y, &output));
  OK(ferrule_session_prepare(session, NULL, &pair, 1));
  OK(ferrule_session_set_state(session, "total", input));
  OK(ferrule_session_run_into(session, NULL, &input, 1, &output, 1));
  EXPECT(y[0] == -4 && y[1] == -8 && calls == 1);

  int stop = 1;
  ferrule_session_set_cancelled(session, is_set, &stop);
  EXPECT(ferrule_session_run(session, NULL, &input, 1, &made, 1) == FERRULE_CANCELLED && !made);
  stop = 0;
  FAILS(ferrule_session_run(session, NULL, &input, 1, &made, 0), "room for 0");
  FAILS(ferrule_session_run(session, NULL, NULL, 0, &made, 1), "but got 0");
  x[0] = -1;
  FAILS(ferrule_session_run(session, NULL, &input, 1, &made, 1), "a negative length");
  x[0] = 1;
  OK(ferrule_session_state(session, "total", &made));
  EXPECT(((float*)ferrule_tensor_data(made))[1] == 8);
  ferrule_tensor_free(made);

  OK(ferrule_session_reset_state(session));
  OK(ferrule_session_run(session, NULL, &input, 1, &made, 1));
  ferrule_session_free(session);
  EXPECT(((float*)ferrule_tensor_data(made))[1] == -6);
  ferrule_tensor_free(made);
  ferrule_tensor_free(input);
  ferrule_tensor_free(output);
  return 0;
}
