// Trains the character model data-parallel: mpirun -n RANKS char_lm_mpi TEXT_FILE [STEPS]
#include <mpi.h>

#include <charconv>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <random>
#include <stdexcept>
#include <string>

#include "adam.hpp"
#include "corpus.hpp"
#include "data_parallel.hpp"
#include "model.hpp"

namespace char_lm {
namespace {

const rnnkit::Config kConfig{rnnkit::Cell::kLstm, 32, 128, /*num_layers=*/2};
constexpr Index kBatchSize = 48;  ///< Over all ranks.
constexpr double kDropoutRate = 0.1;
constexpr float kLearningRate = 6e-3F;
constexpr int kDefaultSteps = 500;
constexpr int kStepsPerReport = 50;

int parse_steps(const std::string& text) {
  int steps = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, steps).ptr != end || steps < 1) {
    throw std::runtime_error("STEPS must be a positive whole number, not " + text);
  }
  return steps;
}

/// Every rank reads the text and uses the same seed, so only gradients travel.
void run(const std::string& path, int steps, int rank, int rank_count) {
  const Corpus corpus(read_file(path));
  std::mt19937 random;
  Model model(kConfig, static_cast<Index>(corpus.alphabet().size()), {}, random);
  Adam adam(model.params().size());
  if (rank == 0) std::printf("ranks: %d; losses are in bits a character\n", rank_count);

  for (int step = 1; step <= steps; ++step) {
    const Windows windows = corpus.training_windows(kBatchSize, random);
    const rnnkit::Dropout dropout(kDropoutRate, /*mask_seed=*/static_cast<std::uint64_t>(step));
    const double loss = shared_loss_and_gradient(model, windows, dropout, MPI_COMM_WORLD);
    adam.step(model.params(), model.gradient(), kLearningRate);
    if (rank == 0 && (step % kStepsPerReport == 0 || step == steps)) {
      std::printf("step %d: training loss %.3f, held-out loss %.3f\n", step, loss,
                  model.loss(corpus.held_out_windows()));
    }
  }
}

}  // namespace
}  // namespace char_lm

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0, rank_count = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
  try {
    if (argc < 2 || argc > 3 || argv[1][0] == '-') {
      throw std::runtime_error("usage: mpirun -n RANKS char_lm_mpi TEXT_FILE [STEPS]");
    }
    const int steps = argc == 3 ? char_lm::parse_steps(argv[2]) : char_lm::kDefaultSteps;
    char_lm::run(argv[1], steps, rank, rank_count);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "char_lm_mpi, rank %d: %s\n", rank, error.what());
    MPI_Abort(MPI_COMM_WORLD, 1);  // The other ranks may be waiting for this one.
  }
  MPI_Finalize();
}
