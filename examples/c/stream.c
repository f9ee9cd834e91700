// Loads a model file and streams through it. It reads a row of x for each step from standard input,
// as numbers in text, and prints each row of y.
//
//   cc stream.c $(pkg-config --cflags --libs librnnkit) -o stream
//   echo 1 -1 0.5 2 | ./stream lstm.safetensors
#include <stdio.h>
#include <stdlib.h>

#include <rnnkit/rnnkit.h>

static rnnkit_error error;

static void fail(const char* message) {
  fprintf(stderr, "stream: %s\n", message);
  exit(EXIT_FAILURE);
}

static void require(rnnkit_status status) {
  if (status != RNNKIT_OK) fail(error.message);
}

/// Returns 0 at the end of the input.
static int read_row(float* row, size_t width) {
  for (size_t index = 0; index < width; ++index) {
    char word[256], *end = NULL;
    if (scanf("%255s", word) != 1) {
      if (index == 0) return 0;
      fail("the input ends inside a row");
    }
    row[index] = strtof(word, &end);
    if (*end != '\0') fail("the input is not a number");
  }
  return 1;
}

int main(int argc, char** argv) {
  if (argc != 2) fail("give the path of a model file, and the rows of x on standard input");

  rnnkit_model* model = NULL;
  rnnkit_stream* stream = NULL;
  rnnkit_shapes shapes = {.struct_size = sizeof shapes};
  require(rnnkit_model_load(argv[1], RNNKIT_FLOAT, NULL, &model, &error));
  const rnnkit_config* const config = rnnkit_model_config(model);
  require(rnnkit_get_shapes(config, &shapes, &error));
  require(rnnkit_stream_open(config, rnnkit_model_params(model), NULL, &stream, &error));
  rnnkit_model_free(model);  // The stream has its own copy of the weights.
  fprintf(stderr, "stream: running on %s\n", rnnkit_best_isa());

  const size_t inputs = (size_t)shapes.input_width, outputs = (size_t)shapes.output_width;
  float* const x = malloc((inputs + outputs) * sizeof *x);
  if (!x) fail("there is not enough memory");
  float* const y = x + inputs;
  while (read_row(x, inputs)) {
    require(rnnkit_stream_process(stream, 1, (rnnkit_input){x, inputs * sizeof *x},
                                  (rnnkit_output){y, outputs * sizeof *y}, NULL, 0, &error));
    for (size_t index = 0; index < outputs; ++index)
      printf("%.6f%c", y[index], index + 1 < outputs ? ' ' : '\n');
  }
  free(x);
  rnnkit_stream_free(stream);
  return EXIT_SUCCESS;
}
