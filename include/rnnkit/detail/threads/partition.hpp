// The slices of a call: which direction, sequences and units each has.
#pragma once

#include "rnnkit/detail/threads/choose_parts.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// One part of every phase.
struct Slice {
  Index direction;  ///< Among those that run at once.
  Share of_lane;    ///< Among all the slices of that direction.
  Share of_rows;
  Share of_units;
  Range slots;
  Range units;    ///< Of H.
  Range outputs;  ///< Of P.

  StatePart h() const { return {slots, outputs}; }
  StatePart c() const { return {slots, units}; }

  /// Its part of the gates of a stage.
  Range units_of(const Stage& stage) const {
    return stage.weights == Param::kProjection ? outputs : units;
  }
};

template <class T>
class Partition {
 public:
  Partition(const Model& model, const Schedule& schedule, const Runtime& runtime)
      : parts_(runtime.executor ? PartsChooser<T>(model, schedule, runtime).choose() : Parts{}) {
    Slice* slice = slices_;
    for (Index direction = 0; direction < parts_.directions; ++direction) {
      for (Index row_part = 0; row_part < parts_.rows; ++row_part) {
        for (Index unit_part = 0; unit_part < parts_.units; ++unit_part, ++slice) {
          slice->direction = direction;
          slice->of_lane = {row_part * parts_.units + unit_part, parts_.rows * parts_.units};
          slice->of_rows = {row_part, parts_.rows};
          slice->of_units = {unit_part, parts_.units};
          slice->slots = schedule.slots_of(slice->of_rows);
          slice->units = slice->of_units.of(model.hidden_size, kPanelWidth<T>);
          slice->outputs = slice->of_units.of(model.output_size, kPanelWidth<T>);
        }
      }
    }
  }

  const Slice& operator[](int index) const { return slices_[index]; }
  Index directions() const { return parts_.directions; }

  TeamSize team_size() const {
    return {static_cast<int>(parts_.tasks), static_cast<int>(parts_.slices_each)};
  }

  /// Whether each slice has whole sequences, and so can take step after step on its own.
  bool whole_rows() const { return parts_.units == 1; }

 private:
  Parts parts_;
  Slice slices_[kMaxSlices];
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
