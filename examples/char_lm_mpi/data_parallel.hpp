// One batch's gradient, computed by all the ranks of an MPI job together.
#pragma once

#include <mpi.h>

#include "model.hpp"

namespace char_lm {

/// Model::loss_and_gradient, with each rank taking a share of the windows. All ranks pass the same
/// parameters, windows and dropout, and all get the loss and gradient of the whole batch.
double shared_loss_and_gradient(Model& model, const Windows& windows, rnnkit::Dropout dropout,
                                MPI_Comm ranks);

}  // namespace char_lm
