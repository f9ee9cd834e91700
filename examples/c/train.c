// Ten steps of training a GRU, through the C interface.
#include <stdio.h>
#include <stdlib.h>

#include <rnnkit/rnnkit.h>

static rnnkit_error error;

static void require(rnnkit_status status) {
  if (status == RNNKIT_OK) return;
  fprintf(stderr, "%s\n", error.message);
  exit(1);
}

int main(void) {
  enum { kSteps = 5, kSequences = 2, kInputs = 3, kUnits = 4 };
  enum { kOutputs = kSteps * kSequences * kUnits, kParams = 3 * kUnits * (kInputs + kUnits + 2) };
  float params[kParams], grads[kParams], x[kSteps * kSequences * kInputs] = {1}, y[kOutputs];
  rnnkit_config* config;
  require(rnnkit_config_create(RNNKIT_FLOAT, "gru", kInputs, kUnits, &config, &error));
  require(rnnkit_config_set_string(config, "direction", "reverse", &error));
  require(rnnkit_init_params(config, (rnnkit_output){params, sizeof params}, 1, &error));

  const rnnkit_batch batch = {
      .struct_size = sizeof batch, .seq_length = kSteps, .batch_size = kSequences};
  size_t reserved, forward, backward;
  require(rnnkit_reserve_bytes(config, &batch, &reserved, &error));
  require(rnnkit_workspace_bytes(config, &batch, RNNKIT_FORWARD_TRAINING, &forward, &error));
  require(rnnkit_workspace_bytes(config, &batch, RNNKIT_BACKWARD, &backward, &error));
  const size_t most = forward > backward ? forward : backward;
  const rnnkit_output reserve = {malloc(reserved), reserved}, workspace = {malloc(most), most};

  const rnnkit_input weights = {params, sizeof params};
  const rnnkit_forward_args args = {
      .struct_size = sizeof args, .x = {x, sizeof x}, .y = {y, sizeof y}, .workspace = workspace};
  // The loss is half the sum of the squares of y, so dy is y.
  const rnnkit_backward_args back = {.struct_size = sizeof back,
                                     .x = args.x,
                                     .dy = {y, sizeof y},
                                     .param_grads = {RNNKIT_WRITE, grads, sizeof grads},
                                     .workspace = workspace};
  for (int step = 0; step < 10; ++step) {
    require(rnnkit_forward_training(config, &batch, weights, &args, reserve, NULL, &error));
    float loss = 0;
    for (int index = 0; index < kOutputs; ++index) loss += y[index] * y[index] / 2;
    printf("loss: %.3f\n", loss);
    require(rnnkit_backward(config, &batch, weights, &back, (rnnkit_input){reserve.data, reserved},
                            NULL, &error));
    for (int index = 0; index < kParams; ++index) params[index] -= 0.1F * grads[index];
  }

  free(reserve.data);
  free(workspace.data);
  rnnkit_config_free(config);
}
