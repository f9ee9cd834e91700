// A workload together with the tensors that it is bound to.
#pragma once

#include <functional>
#include <memory>

#include "workload.hpp"

namespace bench {

using MakeWorkload = std::function<std::unique_ptr<Workload>(const Problem&, Results&)>;

/// It has run once, so its results are ready to be compared.
struct Contender {
  Contender(const Shape& shape, const MakeWorkload& make)
      : problem(make_problem(shape)),
        results(make_results(problem)),
        workload(make(problem, results)) {
    workload->run();
    workload->collect();
  }
  Contender(const Contender&) = delete;
  Contender& operator=(const Contender&) = delete;

  Problem problem;
  Results results;
  std::unique_ptr<Workload> workload;
};

}  // namespace bench
