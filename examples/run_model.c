/* Runs a model of one input and one output on zeros, and prints the output's name and shape. */

#include <ferrule/ferrule.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(ferrule_status status) {
  if (status == FERRULE_OK) return;
  fprintf(stderr, "%s\n", ferrule_last_error());
  exit(1);
}

int main(int argc, char** argv) {
  ferrule_model* model;
  ferrule_session* session;
  check(ferrule_model_load(argc > 1 ? argv[1] : "model.onnx", NULL, &model));
  check(ferrule_session_new(model, 0, &session));

  ferrule_port port;
  ferrule_tensor* input;
  check(ferrule_model_input(model, NULL, 0, &port));
  for (int axis = 0; axis < port.spec.rank; ++axis) {
    if (port.spec.shape[axis] < 0) port.spec.shape[axis] = 1;
  }
  check(ferrule_tensor_new(&port.spec, NULL, &input));
  memset(ferrule_tensor_data(input), 0, ferrule_tensor_bytes(input));

  ferrule_tensor* output;
  check(ferrule_session_run(session, NULL, &input, 1, &output, 1));

  ferrule_spec spec;
  ferrule_tensor_spec(output, &spec);
  check(ferrule_model_output(model, NULL, 0, &port));
  printf("%s:", port.name);
  for (int axis = 0; axis < spec.rank; ++axis) printf(" %lld", (long long)spec.shape[axis]);
  printf("\n");

  ferrule_tensor_free(output);
  ferrule_tensor_free(input);
  ferrule_session_free(session);
  ferrule_model_free(model);
  return 0;
}
