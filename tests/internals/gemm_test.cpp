// A CPU with VNNI takes it for every call, so the other suites never reach its GEMMs without VNNI.
#include <cmath>
#include <random>
#include <vector>

#include <gtest/gtest.h>

#include <rnnkit/rnnkit.hpp>

namespace rnnkit::detail {
namespace {

using Floats = std::vector<float>;
constexpr Index kPanel = kLine<float>;

struct Problem {
  Problem(Index rows, Index panels, Index depth) : m(rows), n(panels * kPanel), k(depth) {
    std::mt19937 random(1);
    std::uniform_real_distribution<float> uniform(-1, 1);
    for (Index index = 0; index < m * k; ++index) lhs.push_back(uniform(random));
    for (Index index = 0; index < n * k; ++index) rhs.push_back(uniform(random));
  }

  Floats product(const Gemm<float>& gemm) const {
    const auto floats = [](Index count) { return Floats(static_cast<std::size_t>(count)); };
    Floats packed_lhs = floats(m * gemm.packing.lhs_stride(k));
    Floats packed_rhs = floats(n * gemm.packing.panel_lines(k));
    Floats result = floats(m * n);
    const Matrix<float> packed = {packed_lhs.data(), gemm.packing.lhs_stride(k)};
    const Matrix<float> panels = gemm.panels(packed_rhs.data(), k, 0);
    const Matrix<const float> rows = {lhs.data(), k};
    if (gemm.pack_lhs) gemm.pack_lhs({rows, {m, k}}, packed);
    for (Index column = 0; column < n; column += kPanel)
      gemm.pack_rhs_transposed({{rhs.data() + column * k, k}, {kPanel, k}},
                               panels.row(column / kPanel), 0);
    gemm.run({m, n, k, gemm.pack_lhs ? packed : rows, panels, {}, {result.data(), n}});
    return result;
  }

  Index m, n, k;
  Floats lhs, rhs;
};

/// Every shape of tile, and then several blocks of k.
std::vector<Problem> problems() {
  std::vector<Problem> all;
  for (Index rows = 1; rows <= 7; ++rows) {
    for (Index panels = 1; panels <= 6; ++panels) all.emplace_back(rows, panels, 37);
  }
  all.emplace_back(7, 2, 4200);
  return all;
}

using Set = KernelSet<Cell::kCustom, Precision::kFull, Precision::kInt8, Precision::kInt16>;

const Gemm<float>* gemm_for(Precision precision, Isa isa, unsigned features) {
  Kernels<float> kernels = {};
  choose_kernels<float, Set::kBits, Caller::kPrepacked>(
      {{}, precision, isa, features, false, false, false, false}, kernels);
  return precision == Precision::kFull ? kernels.full : kernels.for_steps;
}

/// In a precision, each native GEMM that this CPU can run; or else the portable one.
std::vector<const Gemm<float>*> gemms(Precision precision) {
  std::vector<const Gemm<float>*> all;
  for (const Isa isa : {Isa::kAvx2, Isa::kAvx512, Isa::kNeon}) {
    for (const unsigned hidden : {~0U, unsigned{kCpuInt8Matrices}, 0U}) {
      if (supported(isa)) all.push_back(gemm_for(precision, isa, cpu_features() & ~hidden));
    }
  }
  if (all.empty()) all.push_back(gemm_for(precision, Isa::kPortable, 0));
  return all;
}

double error_of(const Problem& problem, const Gemm<float>& gemm) {
  const Floats actual = problem.product(gemm);
  const Floats expected = problem.product(*gemms(Precision::kFull)[0]);
  double difference = 0;
  double norm = 0;
  for (std::size_t index = 0; index < actual.size(); ++index) {
    difference += std::pow(actual[index] - expected[index], 2);
    norm += std::pow(expected[index], 2);
  }
  return std::sqrt(difference / norm);
}

TEST(Gemms, InInt16HaveTheSameBitsWithAndWithoutVnni) {
  const auto all = gemms(Precision::kInt16);
  for (const Problem& problem : problems()) {
    EXPECT_LE(error_of(problem, *all[0]), 2.5e-4);
    for (const Gemm<float>* gemm : all) EXPECT_EQ(problem.product(*gemm), problem.product(*all[0]));
  }
}

TEST(Gemms, InInt8AreWithinTheirRoundingWithAndWithoutVnni) {
  for (const Problem& problem : problems()) {
    for (const Gemm<float>* gemm : gemms(Precision::kInt8))
      EXPECT_LE(error_of(problem, *gemm), 0.01);
  }
}

TEST(Gemms, UseVnniWhereTheCpuHasIt) {
  const bool has_vnni = best_isa() == Isa::kAvx512
                            ? cpu_has(kCpuAvx512Vnni)
                            : cpu_has(kCpuAvxVnni) || cpu_has(kCpuDotProduct);
  const Config config{Cell::kLstm, 64, 64};
  const auto source = kernel_source<float, Set, Caller::kPrepacked>();
  for (const Precision precision : {Precision::kInt8, Precision::kInt16}) {
    const Plan<float> plan({source, config, {1, 1}, Pass::kPrepacked, {}, precision});
    EXPECT_EQ(plan.kernels.for_steps != gemm_for(precision, best_isa(), 0),
              has_vnni && (precision == Precision::kInt8 || best_isa() != Isa::kNeon));
  }
}

}  // namespace
}  // namespace rnnkit::detail
