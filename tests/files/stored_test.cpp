// Model files that release 1.1 wrote give the results that it gave. Each also holds an x, and the y
// that 1.1 computed from it. They are never written again.
#include <rnnkit/cell.hpp>

#include "model_file.hpp"

namespace rnnkit {
namespace {

void expect_stored_results(const std::filesystem::path& path, Cell cell) {
  Config config;
  std::vector<double> flat;
  FileTensor<double> x, stored_y;
  ASSERT_THAT(load_model(path, config, CustomCell{}, flat, {"rnn", cell}), Succeeds());
  ASSERT_THAT(load_tensor(path, "x", x), Succeeds());
  ASSERT_THAT(load_tensor(path, "y", stored_y), Succeeds());

  const std::vector<SideInput> absent(side_input_shapes(config).size());
  Batch batch{x.shape.at(0), x.shape.at(1)};
  batch.side_inputs = absent;
  std::vector<double> y(stored_y.values.size());
  std::vector<std::byte> workspace(workspace_bytes<double>(config, batch, Pass::kInference));
  ASSERT_THAT(forward_inference<double>(config, batch, flat, {x.values}, {y}, workspace),
              Succeeds());
  EXPECT_THAT(y, testing::Pointwise(testing::DoubleNear(1e-13), stored_y.values));
}

/// Two bidirectional layers with a projection, peepholes, a clip, a hard sigmoid and summed
/// directions.
TEST(StoredBy11, BuiltInCell) {
  expect_stored_results(RNNKIT_FILE_FIXTURES "/lstm_1_1.safetensors", Cell::kLstm);
}

/// Two layers with two states, a layer norm, a block-diagonal product and a side input. Its
/// parameters are in the order that GCC gave them then, from right to left.
TEST(StoredBy11, CustomCell) {
  expect_stored_results(RNNKIT_FILE_FIXTURES "/custom_1_1.safetensors", Cell::kCustom);
}

}  // namespace
}  // namespace rnnkit
