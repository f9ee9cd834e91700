// From a team's phases of slices to lanes and their slices.
#pragma once

#include "rnnkit/detail/drivers/job.hpp"
#include "rnnkit/detail/threads/team.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// A task's walk through one span of those lanes of a layer that run at once.
template <class T>
class Sweep {
 public:
  /// Calls work(sweep) for as many as it takes to cover the layer's directions.
  template <class Work>
  static void over(const Job<T>& job, Team& team, Index layer, Range span, const Work& work) {
    for (Index first = 0; first < job.model.directions; first += job.partition.directions()) {
      work(Sweep(job, team, {layer, first, job.model.lane(layer, first), span}));
    }
  }

  /// Calls work(lane, slice) for every slice.
  template <class Work>
  void phase(const Work& work) const {
    team_.phase([&](int index) {
      const Slice& slice = job_.partition[index];
      const Index offset = slice.direction;
      work(Lane{first_.layer, first_.direction + offset, first_.index + offset, first_.span},
           slice);
    });
  }

  /// For phases in which a slice reads only what slices with the same sequences wrote.
  template <class Phases>
  void by_sequences(const Phases& phases) const {
    team_.join_if(job_.partition.whole_rows(), phases);
  }

 private:
  Sweep(const Job<T>& job, Team& team, const Lane& first) : job_(job), team_(team), first_(first) {}

  const Job<T>& job_;
  Team& team_;
  Lane first_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
