#include "trainer.hpp"

#include <chrono>
#include <iomanip>

#include "adam.hpp"

namespace char_lm {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Index kBatchSize = 24;
constexpr double kLearningRate = 6e-3;  ///< At the start; it falls to zero in a straight line.
constexpr int kReports = 10;
constexpr int kColumnWidth = 15;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

template <class... Columns>
void print_row(std::ostream& log, const Columns&... columns) {
  ((log << std::setw(kColumnWidth) << columns), ...) << std::endl;
}

}  // namespace

TrainingResult train(Model& model, const Corpus& corpus, const Budget& budget, std::mt19937& random,
                     std::ostream& log) {
  const Clock::time_point start = Clock::now();
  Adam adam(model.params().size());
  TrainingResult best{0, model.loss(corpus.held_out_windows())};
  Eigen::VectorXf best_params = model.params();
  Index steps = 0;
  double progress = 0;

  log << std::fixed << std::setprecision(3);
  print_row(log, "step", "training loss", "held-out loss", "characters/s");
  for (int report = 1; report <= kReports; ++report) {
    const Clock::time_point stretch_start = Clock::now();
    double loss_sum = 0;
    Index stretch_steps = 0;
    for (; progress * kReports < report; ++stretch_steps) {
      loss_sum += model.loss_and_gradient(corpus.training_windows(kBatchSize, random));
      adam.step(model.params(), model.gradient(),
                static_cast<float>(kLearningRate * (1 - progress)));
      ++steps;
      progress = budget.steps > 0 ? static_cast<double>(steps) / static_cast<double>(budget.steps)
                                  : seconds_since(start) / budget.seconds;
    }
    if (stretch_steps == 0) continue;

    const auto characters = static_cast<double>(stretch_steps * kBatchSize * Corpus::kWindowSteps);
    const auto speed = static_cast<Index>(characters / seconds_since(stretch_start));
    const double held_out = model.loss(corpus.held_out_windows());
    print_row(log, steps, loss_sum / static_cast<double>(stretch_steps), held_out, speed);
    if (held_out < best.held_out) {
      best = {steps, held_out};
      best_params = model.params();
    }
  }
  model.params() = best_params;
  return best;
}

}  // namespace char_lm
