// The weights of the forward pass in kernel order: where they lie, and how they get there.
#pragma once

#include <cstddef>
#include <type_traits>

#include "rnnkit/detail/base/carver.hpp"
#include "rnnkit/detail/kernels/kernel_table.hpp"
#include "rnnkit/detail/kernels/panels.hpp"
#include "rnnkit/detail/memory/narrowing.hpp"
#include "rnnkit/detail/model/tensor_blocks.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// A weight matrix and its bias, with the gates' columns in blocks, as panels.hpp shows.
template <class T>
struct PackedGates {
  Precision precision;
  Index gates;
  Index units;
  Index depth;
  T* data;  ///< The bias; for int8, the scales; then the panels.

  Index columns() const { return gate_columns<T>(gates, units); }
  Index lines() const { return panel_lines(precision, depth); }
  Index head() const { return precision == Precision::kInt8 ? 2 * columns() : columns(); }
  Index size() const { return head() + columns() * lines(); }
  T* end() const { return data ? data + size() : nullptr; }
  T* bias(Index unit) const { return data + unit * gates; }
  T* scales(Index unit) const { return bias(unit) + columns(); }
  T* panels(Index unit) const { return data + head() + unit * gates * lines(); }

  /// result = bias + left * weights, for some units. `result` starts at the first of them.
  Product<T> product(Index rows, Matrix<const T> left, Range some, Matrix<T> result) const {
    const Extent extent = {rows, gate_columns<T>(gates, some.size())};
    return {extent,
            depth,
            left,
            panels_from(panels(some.begin), lines()),
            {bias(some.begin), 0},
            result,
            scales(some.begin)};
  }

  /// Fills some whole blocks from [gates * units, depth] weights and their bias, which may be null.
  void pack(const KernelTable<T>& kernels, const T* weights, const T* biases, Range some) const {
    for_each_piece(some, kPanelWidth<T>, [&](Range block) {
      if (block.size() < kPanelWidth<T> || precision != Precision::kFull) clear(kernels, block);
      for (Index gate = 0; gate < gates; ++gate) {
        const Index row = gate * units + block.begin;
        const Index first = block.begin * gates + gate * block_width<T>(block.begin, units);
        const Range some_columns = {first, first + block.size()};
        kernels.copy(Matrix<const T>{biases, 0}.from(0, row), {bias(0) + first, 0},
                     {1, some_columns.size()});
        if (precision == Precision::kFull) {
          kernels.transpose({weights + row * depth, depth},
                            {panel_of(first) + first % kPanelWidth<T>, kPanelWidth<T>},
                            {some_columns.size(), depth});
        } else if constexpr (std::is_same_v<T, float>) {
          narrow(weights + row * depth, some_columns);
        }
      }
    });
  }

 private:
  T* panel_of(Index column) const {
    return panels_from(panels(0), lines()).row(column / kPanelWidth<T>);
  }

  /// Zeroes a block, for the sake of its padding.
  void clear(const KernelTable<T>& kernels, Range block) const {
    const Index padded = gate_columns<T>(gates, block.size());
    kernels.copy({}, {bias(block.begin), columns()}, {head() / columns(), padded});
    kernels.copy({}, {panels(block.begin), 0}, {1, padded * lines()});
  }

  /// Fills some columns from as many rows of weights.
  void narrow(const float* weights, Range some) const {
    for (Index column = some.begin; column < some.end; ++column, weights += depth) {
      const NarrowColumn to = {reinterpret_cast<std::byte*>(panel_of(column)),
                               column % kPanelWidth<T>, depth};
      if (precision == Precision::kFloat16) to.fill_float16(weights);
      if (precision == Precision::kBFloat16) to.fill_bfloat16(weights);
      if (precision == Precision::kInt8) scales(0)[column] = to.fill_int8(weights);
    }
  }
};

/// All the forward weights of one lane.
template <class T>
struct PackedLane {
  /// With a null start it only has a size.
  PackedLane(const Model& stack, Index input_size, T* start)
      : model(stack),
        input{stack.precision, stack.cell.gates, stack.hidden_size, input_size, start} {}

  PackedGates<T> stage(Index index) const {
    const auto after = [](const PackedGates<T>& before, const Stage& next) {
      return PackedGates<T>{before.precision, next.gates, next.units, next.depth, before.end()};
    };
    const PackedGates<T> first = after(input, model.stages[0]);
    return index == 0 ? first : after(first, model.stages[1]);
  }

  T* peephole() const {
    return model.peephole_width ? stage(model.stage_count - 1).end() : nullptr;
  }

  Index size() const {
    const Index stages = stage(0).size() + (model.stage_count > 1 ? stage(1).size() : 0);
    return input.size() + stages + whole_panels<T>(model.peephole_width);
  }

  void pack(const KernelTable<T>& kernels, const LayerParams<const T>& from, Share share) const {
    input.pack(kernels, from.w_ih, from.b_ih, share.of(input.units, kPanelWidth<T>));
    for (Index index = 0; index < model.stage_count; ++index) {
      const Stage& source = model.stages[index];
      const bool has_bias = source.weights == Param::kRecurrentWeight && from.b_hh;
      stage(index).pack(kernels, tensor(from, source.weights) + source.first_row * source.depth,
                        has_bias ? from.b_hh + source.first_row : nullptr,
                        share.of(source.units, kPanelWidth<T>));
    }
    if (share.index == 0)
      kernels.copy({from.peephole, 0}, {peephole(), 0}, {1, model.peephole_width});
  }

  const Model& model;
  PackedGates<T> input;
};

/// The contents of a prepacked buffer: every lane, in order.
template <class T>
class PrepackedLayout {
 public:
  PrepackedLayout(const Model& model, Carver& carver)
      : model_(model),
        first_size_(PackedLane<T>(model, model.input_size(0), nullptr).size()),
        upper_size_(model.layers > 1 ? PackedLane<T>(model, model.input_size(1), nullptr).size()
                                     : 0),
        first_(carver.array<T>(model.directions * first_size_)),
        upper_(carver.array<T>((model.lanes() - model.directions) * upper_size_)) {}

  PackedLane<T> lane(Index layer, Index direction) const {
    T* const start = layer == 0 ? first_ + direction * first_size_
                                : upper_ + model_.lane(layer - 1, direction) * upper_size_;
    return {model_, model_.input_size(layer), start};
  }

 private:
  const Model& model_;
  Index first_size_;
  Index upper_size_;
  T* first_;
  T* upper_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
