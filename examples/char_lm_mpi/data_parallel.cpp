#include "data_parallel.hpp"

namespace char_lm {

double shared_loss_and_gradient(Model& model, const Windows& windows, rnnkit::Dropout dropout,
                                MPI_Comm ranks) {
  int rank = 0, rank_count = 0;
  MPI_Comm_rank(ranks, &rank);
  MPI_Comm_size(ranks, &rank_count);
  const Index first = windows.rows() * rank / rank_count;
  const Index count = windows.rows() * (rank + 1) / rank_count - first;

  double loss = 0;
  Eigen::VectorXf& gradient = model.gradient();
  if (count > 0) {
    // Told where its share starts, rnnkit draws that part of the whole batch's mask.
    dropout.first_sequence += first;
    const double share = static_cast<double>(count) / static_cast<double>(windows.rows());
    loss = share * model.loss_and_gradient(windows.middleRows(first, count), dropout);
    gradient *= static_cast<float>(share);
  } else {
    gradient.setZero();
  }

  // The gradient is one flat array, so one call reduces it.
  MPI_Allreduce(MPI_IN_PLACE, gradient.data(), static_cast<int>(gradient.size()), MPI_FLOAT,
                MPI_SUM, ranks);
  MPI_Allreduce(MPI_IN_PLACE, &loss, 1, MPI_DOUBLE, MPI_SUM, ranks);
  return loss;
}

}  // namespace char_lm
