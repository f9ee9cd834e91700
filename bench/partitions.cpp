// Reports how each shape would be shared between many threads. It reads the plan and runs nothing,
// so it needs no such machine.
#include <CLI/CLI.hpp>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <string>
#include <vector>

#include <rnnkit/detail/exec/packed_lhs.hpp>
#include <rnnkit/detail/plan/intervals.hpp>

#include "shapes.hpp"

namespace bench {
namespace {

namespace detail = rnnkit::detail;
using detail::ceil_div;

class IdlePool final : public rnnkit::Executor {
 public:
  explicit IdlePool(int threads) : threads_(threads) {}
  int concurrency() const noexcept override { return threads_; }
  void run(int /*tasks*/, void (* /*task*/)(void*, int), void* /*arg*/) noexcept override {}

 private:
  int threads_;
};

class Sharing {
 public:
  Sharing(const Shape& shape, rnnkit::Precision precision, rnnkit::Executor& pool)
      : shape_(shape),
        model_(shape.config, precision),
        parts_(detail::Partitioner<float>(
                   model_, shape.batch,
                   shape.training ? rnnkit::Pass::kBackward : rnnkit::Pass::kPrepacked, {&pool})
                   .choose()) {}

  const detail::Partition& parts() const { return parts_; }

  /// All the work of the steps, over that of the busiest task: the most that threads can gain.
  double most_speedup() const {
    if (parts_.layers > 1) {
      return static_cast<double>(model_.layers * segments()) /
             static_cast<double>(ceil_div(model_.layers, parts_.layers) * synchronisations());
    }
    const Index units = shape_.config.hidden_size;
    const Index widest = detail::Slice{0, parts_.units / parts_.slices_per_task}
                             .of(units, detail::kLine<float>)
                             .size();
    return static_cast<double>(parts_.directions * shape_.batch.batch_size * units) /
           static_cast<double>(rows() * widest);
  }

  /// How often a task waits for others, by the loops of exec/forward.hpp and exec/backward.hpp.
  Index synchronisations() const {
    if (parts_.tasks == 1) return 0;
    if (parts_.layers > 1) return segments() + parts_.layers - 1;
    const Index steps = shape_.batch.seq_length;
    Index count = 1;  // At the end of a layer.
    if (parts_.units > 1) count += 2 * chunks(detail::kForwardChunkRows) + steps * per_step(false);
    if (shape_.training && parts_.slices() > parts_.directions) {
      count += 3 + 3 * chunks(detail::kBackwardChunkRows);
      if (parts_.units > 1) count += steps * per_step(true);
    }
    return count * model_.layer_directions() / parts_.directions;
  }

 private:
  Index chunks(Index rows_in_each) const {
    return ceil_div(shape_.batch.seq_length,
                    std::max<Index>(rows_in_each / shape_.batch.batch_size, 1));
  }
  Index segments() const { return chunks(detail::kWavefrontRows); }
  Index rows() const { return ceil_div(shape_.batch.batch_size, parts_.sequences); }

  Index per_step(bool backward) const {
    Index phases = 0;
    for (const detail::Stage& stage : model_.cell().stages) {
      const detail::Packing& packing = model_.packing_of(stage);
      const detail::Extent operand = {rows(), backward ? stage.rows() : stage.k};
      phases +=
          packing.is_integer() && detail::PackedLhs<float>::is_shared_out(packing, operand) ? 2 : 1;
    }
    return phases;
  }

  const Shape& shape_;
  detail::Model model_;
  detail::Partition parts_;
};

void report(const Shape& shape, rnnkit::Precision precision, int threads) {
  IdlePool pool(threads);
  const Sharing sharing(shape, precision, pool);
  const detail::Partition& parts = sharing.parts();
  const auto whole = [](Index value) { return static_cast<long long>(value); };
  std::printf("| %s | %d | %lld | %lld x %lld x %lld x %lld | %.0f%% | %lld |\n",
              shape.name.c_str(), threads, whole(parts.tasks), whole(parts.layers),
              whole(parts.directions), whole(parts.sequences),
              whole(parts.units / parts.slices_per_task),
              100 * sharing.most_speedup() / static_cast<double>(parts.tasks),
              whole(sharing.synchronisations()));
}

int run(int argc, char** argv) {
  std::string path = RNNKIT_DEFAULT_SHAPES;
  std::vector<int> thread_counts = {8, 32, 64};
  bool in_int16 = false;
  CLI::App app("Reports each shape's balance and synchronisations on many threads, from its plan.");
  app.add_option("--shapes", path, "A table of shapes")->capture_default_str();
  app.add_option("--threads", thread_counts, "Thread counts")
      ->delimiter(',')
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_flag("--int16", in_int16, "Plan for int16 rather than float");
  CLI11_PARSE(app, argc, argv);

  const std::vector<Shape> shapes = read_shapes(path);
  std::puts(
      "| Shape | Threads | Tasks | Layers x directions x sequences x units | Balance | "
      "Synchronisations |");
  std::puts("|---|--:|--:|--:|--:|--:|");
  for (const Shape& shape : shapes) {
    for (const int threads : thread_counts)
      report(shape, in_int16 ? rnnkit::Precision::kInt16 : rnnkit::Precision::kFull, threads);
  }
  return 0;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    return bench::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "rnnkit_partitions: %s\n", error.what());
    return 1;
  }
}
