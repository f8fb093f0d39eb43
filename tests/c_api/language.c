/* Uses a language model through the C API. Its argument is a decoder with a vocabulary of 96. */
#include <ferrule/ferrule.h>
#include <stdio.h>
#include <string.h>

#define EXPECT(condition)                                                             \
  if (!(condition)) {                                                                 \
    fprintf(stderr, "line %d: %s: %s\n", __LINE__, #condition, ferrule_last_error()); \
    return 1;                                                                         \
  }

typedef struct reply {
  int32_t tokens[3];
  int count;
} reply;

static int take_three(void* user, int32_t token) {
  reply* so_far = user;
  so_far->tokens[so_far->count++] = token;
  return so_far->count < 3;
}

static int is_set(void* flag) { return *(int*)flag; }

int main(int argc, char** argv) {
  ferrule_language_model* model = NULL;
  EXPECT(argc == 2);
  EXPECT(ferrule_language_model_load(argv[1], NULL, 0, FERRULE_INT8, &model) == FERRULE_FAILED && !model);
  EXPECT(ferrule_language_model_load(argv[1], NULL, 0, FERRULE_FLOAT16, &model) == FERRULE_OK);
  EXPECT(ferrule_language_model_vocabulary(model) == 96);

  const int32_t prompt[] = {5, 6, 7, 96};
  const float* logits = NULL;
  EXPECT(ferrule_language_model_feed(model, prompt, 4, &logits) == FERRULE_FAILED);
  EXPECT(strstr(ferrule_last_error(), "outside the vocabulary"));
  EXPECT(ferrule_language_model_feed(model, prompt, 3, &logits) == FERRULE_OK);
  int32_t best = 0;
  for (int32_t token = 1; token < 96; ++token) best = logits[token] > logits[best] ? token : best;

  ferrule_generation_options options = ferrule_generation_defaults();
  options.temperature = 0;
  reply made = {{0}, 0};
  EXPECT(ferrule_language_model_generate(model, prompt, 3, &options, take_three, &made) == FERRULE_OK);
  EXPECT(made.count == 3 && made.tokens[0] == best);

  int stop = 1;
  size_t count = 0;
  EXPECT(ferrule_language_model_cut(model, 2) == FERRULE_OK);
  ferrule_language_model_set_cancelled(model, is_set, &stop);
  EXPECT(ferrule_language_model_feed(model, prompt, 1, NULL) == FERRULE_CANCELLED);
  EXPECT(ferrule_language_model_tokens(model, &count)[1] == 6 && count == 2);
  ferrule_language_model_free(model);
  return 0;
}
