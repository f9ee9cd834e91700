// What may not change a bit of a scan's results.
#include <algorithm>
#include <limits>

#include "scans/recorded_hashes.hpp"
#include "scans/run.hpp"
#include "support/executors.hpp"

namespace rnnkit::test::scans {
namespace {

template <class Check>
void for_random_problems(const Check& check) {
  for (std::uint64_t seed = 1000; seed < 1100 && !testing::Test::HasFailure(); ++seed) {
    const Problem problem = random_problem(seed);
    SCOPED_TRACE(std::to_string(seed) + ": " + describe(problem));
    check(problem, seed);
  }
}

bool is_param(const std::string& name, const Tensor& tensor) {
  return !tensor.has_steps && name != "state" && name != "dstate" && name != "final";
}

/// Some steps of some sequences. Parameters stay whole.
Tensors part_of(const Tensors& tensors, Index first_step, Index steps, Index first,
                Index sequences) {
  Tensors parts = tensors;
  for (auto& [name, part] : parts) {
    if (is_param(name, part)) continue;
    const Tensor& whole = tensors.at(name);
    const Index all = whole.shape[part.has_steps],
                rows = all * (part.has_steps ? whole.shape[0] : 1);
    const Index size = static_cast<Index>(whole.values.size()) / rows;
    part.shape[0] = steps;
    part.shape[part.has_steps] = sequences;
    part.values.clear();
    for (Index t = 0; t < (part.has_steps ? steps : 1); ++t) {
      const auto from =
          whole.values.begin() + ((part.has_steps ? first_step + t : 0) * all + first) * size;
      part.values.insert(part.values.end(), from, from + sequences * size);
    }
  }
  return parts;
}

Problem part_of(const Problem& whole, Index first_step, Index steps, Index first, Index sequences) {
  Problem part = {whole.layer, steps, sequences, whole.layout};
  for (Index n = first; n < first + sequences; ++n)
    part.lengths.push_back(
        static_cast<std::int32_t>(std::clamp<Index>(whole.length(n) - first_step, 0, steps)));
  for (Index t = first_step; t < first_step + steps; ++t) {
    for (Index n = first; n < first + sequences; ++n) {
      part.resets.push_back(whole.is_reset(t, n));
      if (!whole.mask.empty()) part.mask.push_back(whole.is_real(t, n));
    }
  }
  part.inputs = part_of(whole.inputs, first_step, steps, first, sequences);
  part.output_grads = part_of(whole.output_grads, first_step, steps, first, sequences);
  return part;
}

Results without_params(Results results) {
  for (auto it = results.begin(); it != results.end();)
    it = is_param(it->first, it->second) ? results.erase(it) : ++it;
  return results;
}

TEST(ScanBits, DoNotDependOnThePassOrThePlacement) {
  for_random_problems([](const Problem& problem, std::uint64_t seed) {
    const Results dense = run<float>(problem);
    EXPECT_TRUE(same_bits(run<float>(problem, {seed}), dense));
    EXPECT_TRUE(same_bits(run<float>(problem, {seed, {}, false}), dense));
    for (const bool trains : {false, true})
      EXPECT_TRUE(same_bits(run<float>(problem, {seed % 2 * seed, {}, trains, true}), dense));
  });
}

TEST(ScanBits, DoNotDependOnTheThreads) {
  int shared = 0;
  for_random_problems([&](const Problem& problem, std::uint64_t seed) {
    const Results alone = run<float>(problem);
    ThreadExecutor threads(static_cast<int>(2 + seed % 7));
    WatchedExecutor watched(threads);
    SerialExecutor serial;
    EXPECT_TRUE(same_bits(run<float>(problem, {seed, eager(watched)}), alone));
    EXPECT_TRUE(same_bits(run<float>(problem, {0, eager(serial)}), alone));
    EXPECT_LE(watched.regions().size(), 2U);
    shared += watched.regions().size() == 2;
  });
  EXPECT_GT(shared, 30);
}

TEST(ScanBits, DoNotDependOnTheThreadsOfOneSequence) {
  for (const Layer& layer :
       {Layer(SelectiveScan{700, 4, 1, true}), Layer(CausalConv{700, 4, true}),
        Layer(MatrixState{7, 16, 200, Decay::kPerKey, Correction::kRankOne, 1})}) {
    Problem problem = {layer, 75, 1};
    Dice dice(1);
    draw_values(problem, dice);
    problem.resets.resize(75);
    problem.mask.assign(75, 1);
    problem.resets[40] = 1;
    problem.mask[3] = problem.mask[50] = 0;
    const Results alone = run<float>(problem);
    for (const int count : {2, 3, 4}) {
      ThreadExecutor threads(count);
      WatchedExecutor watched(threads);
      EXPECT_TRUE(same_bits(run<float>(problem, {0, eager(watched)}), alone));
      EXPECT_EQ(watched.regions(), std::vector(2, count));
    }
  }
}

TEST(ScanBits, DoNotDependOnTheInstructionSet) {
  for (const Isa isa : {Isa::kAvx2, Isa::kAvx512, Isa::kNeon}) {
    if (!supported(isa)) continue;
    EXPECT_TRUE(gives_recorded_results<float>({nullptr, 0, isa}, true));
    EXPECT_TRUE(gives_recorded_results<double>({nullptr, 0, isa}, true));
    if (isa == best_isa()) continue;
    for_random_problems([&](const Problem& problem, std::uint64_t /*seed*/) {
      EXPECT_TRUE(same_bits(run<float>(problem, {0, {nullptr, 0, isa}}), run<float>(problem)));
      EXPECT_TRUE(same_bits(run<double>(problem, {0, {nullptr, 0, isa}}), run<double>(problem)));
    });
  }
}

TEST(ScanBits, DoNotDependOnOtherSequencesEvenIfTheyAreNan) {
  for_random_problems([](Problem problem, std::uint64_t seed) {
    if (problem.sequences < 2 || problem.steps == 0) return;
    const auto kept = static_cast<Index>(seed) % problem.sequences;
    const Results alone = without_params(run<float>(part_of(problem, 0, problem.steps, kept, 1)));
    for (Tensors* tensors : {&problem.inputs, &problem.output_grads}) {
      for (auto& [name, tensor] : *tensors) {
        const auto count = static_cast<Index>(tensor.values.size());
        for (Index at = 0; at < count && !is_param(name, tensor); ++at) {
          const Index row = at / (tensor.has_steps ? tensor.row_size() : count / problem.sequences);
          if (row % problem.sequences != kept)
            tensor.values[at] = std::numeric_limits<double>::quiet_NaN();
        }
      }
    }
    EXPECT_TRUE(same_bits(alone, part_of(run<float>(problem), 0, problem.steps, kept, 1)));
  });
}

TEST(ScanBits, NanDoesNotCrossAReset) {
  for_random_problems([](Problem problem, std::uint64_t /*seed*/) {
    if (problem.sequences == 0 || problem.steps < 3) return;
    const Index n = problem.sequences, steps = problem.steps - 2;
    problem.lengths.clear();
    problem.mask.clear();
    if (problem.resets.empty()) problem.resets = List<std::uint8_t>(problem.steps * n);
    for (const Index t : {Index{1}, steps + 1}) std::fill_n(problem.resets.begin() + t * n, n, 1);
    Results between = without_params(part_of(run<float>(problem), 1, steps, 0, n));
    between.erase("final");
    for (Tensors* tensors : {&problem.inputs, &problem.output_grads}) {
      for (auto& [name, tensor] : *tensors) {
        if (!tensor.has_steps) continue;
        std::fill_n(tensor.values.begin(), n * tensor.row_size(),
                    std::numeric_limits<double>::quiet_NaN());
        std::fill_n(tensor.values.rbegin(), n * tensor.row_size(),
                    std::numeric_limits<double>::quiet_NaN());
      }
    }
    between.erase("dstate");
    EXPECT_TRUE(same_bits(between, part_of(run<float>(problem), 1, steps, 0, n)));
  });
}

TEST(ScanBits, DoNotDependOnCutsInTime) {
  for_random_problems([](const Problem& problem, std::uint64_t seed) {
    if (problem.sequences == 0 || problem.steps < 2) return;
    const Index n = problem.sequences, cut = Dice(seed).between(1, problem.steps - 1);
    const Results whole = run<float>(problem);
    Problem early = part_of(problem, 0, cut, 0, n),
            late = part_of(problem, cut, problem.steps - cut, 0, n);
    late.inputs["state"] = run<float>(early).at("final");
    Results second = without_params(run<float>(late));
    early.output_grads["state"] = second.extract("dstate").mapped();
    Results first = without_params(run<float>(early));
    first.erase("final");
    EXPECT_TRUE(same_bits(first, part_of(whole, 0, cut, 0, n)));
    EXPECT_TRUE(same_bits(second, part_of(whole, cut, problem.steps - cut, 0, n)));

    Results step;
    for (Index t = 0; t < std::min<Index>(problem.steps, 4); ++t) {
      Problem one = part_of(problem, t, 1, 0, n);
      if (t > 0) one.inputs["state"] = step.at("final");
      step = run<float>(one, {0, {}, false, true});
      EXPECT_TRUE(same_bits({{"y", step.at("y")}}, part_of(whole, t, 1, 0, n)));
    }
  });
}

TEST(ScanBits, DoNotDependOnOtherRequests) {
  for_random_problems([](const Problem& problem, std::uint64_t seed) {
    const Results written = run<float>(problem);
    Dice dice(seed);
    Options options = {seed};
    for (const auto& [name, zeros] : zeros_for(problem))
      options.requests[name] =
          dice.pick(std::array{GradReq::kNull, GradReq::kNull, GradReq::kWrite, GradReq::kAddTo});
    Results results = run<float>(problem, options);
    for (const auto& [name, request] : options.requests) {
      if (request != GradReq::kAddTo || !results.count("d" + name)) continue;
      const Tensor added = results.extract("d" + name).mapped();
      Tensor expected = written.at("d" + name);
      for (Index at = 0; at < static_cast<Index>(expected.values.size()); ++at) {
        const Index row = expected.has_steps ? at / expected.row_size() : 0;
        expected.values[at] += !expected.has_steps ||
                               problem.is_real(row / problem.sequences, row % problem.sequences);
      }
      EXPECT_LE(relative_error(added, expected), 1e-6) << name;
    }
    EXPECT_TRUE(same_bits(results, written));
  });
}

}  // namespace
}  // namespace rnnkit::test::scans
