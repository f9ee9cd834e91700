// Reading, writing and viewing one gate of the flat array.
#include <numeric>
#include <string>
#include <type_traits>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "rnnkit/api.hpp"
#include "rnnkit/eigen.hpp"

namespace rnnkit::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// w_ih is at 0, w_hh at 18, b_ih at 30 and b_hh at 36.
const Config kGru{Cell::kGru, 3, 2};

class Gates : public testing::Test {
 protected:
  Gates() { std::iota(flat.begin(), flat.end(), 0.0); }

  std::vector<double> flat = std::vector<double>(param_count(kGru));
};

TEST_F(Gates, ReadGivesTheRowsOfOneGate) {
  std::vector<double> values(6);
  ASSERT_TRUE(read_gate<double>(kGru, flat, 0, 0, Param::kInputWeight, Gate::kUpdate, values).ok());
  EXPECT_THAT(values, ElementsAre(6, 7, 8, 9, 10, 11));
  ASSERT_TRUE(read_gate<double>(kGru, flat, 0, 0, Param::kRecurrentBias, Gate::kAll, values).ok());
  EXPECT_THAT(values, ElementsAre(36, 37, 38, 39, 40, 41));
}

TEST_F(Gates, WriteChangesNothingElse) {
  std::vector<double> expected = flat;
  expected[34] = -1;
  expected[35] = -2;
  const std::vector<double> values{-1, -2};
  ASSERT_TRUE(
      write_gate<double>(kGru, flat, 0, 0, Param::kInputBias, Gate::kCandidate, values).ok());
  EXPECT_EQ(flat, expected);
}

TEST_F(Gates, BadRequestsAreNamedAndWriteNothing) {
  const std::vector<double> before = flat;
  std::vector<double> values(2, -1);
  const auto expect_refused = [&](const char* cause, Span<double> array, Index layer,
                                  Index direction, Param param, Gate gate) {
    EXPECT_THAT(read_gate<double>(kGru, array, layer, direction, param, gate, values).message(),
                HasSubstr(cause));
    EXPECT_THAT(write_gate<double>(kGru, array, layer, direction, param, gate, values).message(),
                HasSubstr(cause));
  };
  expect_refused("flat is null", {}, 0, 0, Param::kInputBias, Gate::kReset);
  expect_refused("param_count is 42", {flat.data(), 41}, 0, 0, Param::kInputBias, Gate::kReset);
  expect_refused("layer is 1", flat, 1, 0, Param::kInputBias, Gate::kReset);
  expect_refused("direction is -1", flat, 0, -1, Param::kInputBias, Gate::kReset);
  expect_refused("param has the unknown", flat, 0, 0, static_cast<Param>(6), Gate::kReset);
  expect_refused("gate has the unknown", flat, 0, 0, Param::kInputBias, static_cast<Gate>(7));
  expect_refused("no peephole", flat, 0, 0, Param::kPeephole, Gate::kAll);
  expect_refused("no gate kForget", flat, 0, 0, Param::kInputBias, Gate::kForget);
  expect_refused("count of 2, but needs 6", flat, 0, 0, Param::kInputWeight, Gate::kReset);
  EXPECT_EQ(flat, before);
  EXPECT_THAT(values, ElementsAre(-1, -1));
}

TEST(Spans, RefuseAnEigenMatrixWhoseValuesAreNotInRowOrder) {
  using RowMajor = ParamMatrix<float>;
  EXPECT_TRUE((std::is_convertible_v<RowMajor&, Span<float>>));
  EXPECT_TRUE((std::is_convertible_v<Eigen::VectorXf&, Span<float>>));
  EXPECT_TRUE((std::is_convertible_v<ParamMap<const float>, Span<const float>>));
  EXPECT_FALSE((std::is_convertible_v<Eigen::MatrixXf&, Span<float>>));
  EXPECT_FALSE((std::is_convertible_v<Eigen::Block<RowMajor>, Span<float>>));
  EXPECT_FALSE((std::is_convertible_v<RowMajor::ColXpr, Span<float>>));
}

TEST(ParamsAndBuffers, TakeAnEigenExpressionOnlyIfItIsContiguous) {
  Eigen::MatrixXf weights = Eigen::MatrixXf::Zero(2, 42), one_row = weights.row(0);
  Eigen::MatrixXf room(2, 4096);
  const auto message = [](Params<float> params, Prepacked prepacked) {
    return std::string(prepack<float>(kGru, params, prepacked).message());
  };
  EXPECT_EQ(message(weights.row(0), room), "params is not contiguous");
  EXPECT_THAT(message(one_row, room.row(0)), HasSubstr("prepacked is not contiguous"));
  EXPECT_THAT(message(one_row, room.topRows(1)), HasSubstr("prepacked is not contiguous"));
  EXPECT_EQ(message(one_row.row(0), room), "");
  EXPECT_EQ(message(weights.leftCols(21), room.rightCols(4000).transpose()), "");
}

TEST_F(Gates, MapIsEmptyForABadRequest) {
  EXPECT_EQ(param_map<double>(kGru, flat, 0, 0, Param::kProjection).size(), 0);
  EXPECT_EQ(param_map<double>(kGru, {flat.data(), 41}, 0, 0, Param::kInputBias).size(), 0);
}

}  // namespace
}  // namespace rnnkit::test
