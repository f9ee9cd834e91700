// What a benchmark times: fixed inputs, and a contender that turns them into results.
#pragma once

#include <utility>
#include <vector>

#include "shapes.hpp"
#include "timing.hpp"

namespace bench {

/// The inputs of a shape, in rnnkit's layouts. They are random, and the same on every run.
struct Problem {
  Shape shape;
  std::vector<float> params;  ///< Drawn as PyTorch draws them.
  std::vector<float> x;
  std::vector<float> hx;
  std::vector<float> cx;  ///< Empty unless the cell has a second state.
  std::vector<float> dy;  ///< Empty for inference.
};

/// What a run writes. The gradients are empty for inference, and cy and dcx except for an LSTM.
struct Results {
  std::vector<float> y;
  std::vector<float> hy;
  std::vector<float> cy;
  std::vector<float> dx;
  std::vector<float> dhx;
  std::vector<float> dcx;
  std::vector<float> dparams;
};

template <class Owner>
using NamedTensor = std::pair<const char*, std::vector<float> Owner::*>;

constexpr NamedTensor<Results> kOutputs[] = {
    {"y", &Results::y}, {"hy", &Results::hy}, {"cy", &Results::cy}};
constexpr NamedTensor<Results> kGradients[] = {{"dx", &Results::dx},
                                               {"dhx", &Results::dhx},
                                               {"dcx", &Results::dcx},
                                               {"dparams", &Results::dparams}};

/// One contender, bound to a Problem and to Results that both outlive it. Whatever a program could
/// do once, such as allocating, or packing the weights for inference, is done at construction.
class Workload {
 public:
  virtual ~Workload() = default;

  /// One inference call, or one forward and backward pass with every gradient.
  virtual void run() = 0;

  /// Fills the Results from the last run, for a contender that has its own layouts or scalar.
  virtual void collect() {}

  /// The seconds that a run takes, in a turn of at least twice `seconds`.
  double time(double seconds) {
    return seconds_per_run([this] { run(); }, seconds);
  }
};

Problem make_problem(const Shape& shape);

/// Room for the results, filled with NaN so that a part left unwritten fails the comparison.
Results make_results(const Problem& problem);

/// Tolerances on the norm of the difference between two tensors, relative to the first one's norm.
constexpr double kIdentical = 0;
constexpr double kWithinRounding = 1e-4;
constexpr double kRoughly = 0.5;  ///< For narrow weights. It catches only a wrong set-up.

/// Throws, naming the tensor, unless two contenders' results agree.
void require_agreement(const Shape& shape, const Results& first, const Results& second,
                       double tolerance = kWithinRounding);

/// Norms of differences, each relative to the norm of the exact tensor.
struct RelativeErrors {
  double y;
  double worst_gradient;  ///< Of dx, dhx, dcx and dparams. Zero for inference.
};

RelativeErrors relative_errors(const Results& exact, const Results& results);

/// The largest absolute difference in y, for results that agree at least roughly.
double largest_output_error(const Results& first, const Results& second);

}  // namespace bench
