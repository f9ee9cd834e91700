// Runs on two ranks, and each checks its own result.
#include "data_parallel.hpp"

#include <gtest/gtest.h>

#include <random>

namespace char_lm {
namespace {

TEST(DataParallel, GivesTheGradientOfOneProcess) {
  int rank_count = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
  ASSERT_GT(rank_count, 1);
  const Corpus corpus(read_library_text());
  std::mt19937 random;
  Model model(rnnkit::Config{rnnkit::Cell::kLstm, 8, 16, 3},
              static_cast<Index>(corpus.alphabet().size()), {}, random);

  // Equal shares, unequal shares, and a rank with nothing to do.
  for (const Index batch_size : {8, 5, 1}) {
    const Windows windows = corpus.training_windows(batch_size, random);
    Eigen::VectorXf without_dropout;
    for (const double rate : {0.0, 0.4}) {
      SCOPED_TRACE(testing::Message() << batch_size << " windows, dropout " << rate);
      const rnnkit::Dropout dropout(rate, 7);
      const double loss = model.loss_and_gradient(windows, dropout);
      const Eigen::VectorXf whole = model.gradient();
      EXPECT_NEAR(shared_loss_and_gradient(model, windows, dropout, MPI_COMM_WORLD), loss, 1e-6);
      EXPECT_TRUE(model.gradient().isApprox(whole, 1e-5F));
      if (rate == 0) without_dropout = whole;
      EXPECT_EQ(whole.isApprox(without_dropout, 1e-3F), rate == 0);
    }
  }
}

}  // namespace
}  // namespace char_lm

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  MPI_Finalize();
  return status;
}
