// An open Stream: a plan that outlives its calls, and the memory that they use.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "rnnkit/detail/exec/fused_layers.hpp"
#include "rnnkit/detail/front/calls.hpp"
#include "rnnkit/types/stream.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Memory that starts on a cache line. It is zeroed, so no call is the first to touch a page.
template <class T>
class Lines {
 public:
  explicit Lines(Index values) : lines_(static_cast<std::size_t>(ceil_div(values, kLine<T>))) {}
  T* data() { return reinterpret_cast<T*>(lines_.data()); }

 private:
  struct alignas(kLineBytes) Line {
    T values[kLine<T>];
  };
  std::vector<Line> lines_;
};

template <class T>
class OpenStream final : public AnyStream<T> {
 public:
  using Pointer = typename AnyStream<T>::Pointer;
  using SharedWeights = std::shared_ptr<Lines<T>>;

  static Status open(KernelSource<T> source, const Config& config, const Params<T>& params,
                     const StreamOptions& options, Pointer& opened) {
    RNNKIT_RETURN_IF_ERROR(check(source, config, options));
    const Plan<T> plan(
        {source, config, {0, 0}, Pass::kPrepacked, {nullptr, 0, options.runtime.isa}});
    RNNKIT_RETURN_IF_ERROR(check_weights(plan.model, params));
    return without_throwing([&] {
      const auto weights = std::make_shared<Lines<T>>(values_in(plan, kPrepacked));
      Arguments<T> args;
      args.params = &params;
      args.buffers[kPrepacked] = weights->data();
      run_driver<Prepack<T>>(plan, args);
      opened = std::make_unique<OpenStream>(source, config, weights, options);
      return Status{};
    });
  }

  OpenStream(KernelSource<T> source, const Config& config, SharedWeights weights,
             const StreamOptions& options)
      : source_(source),
        config_(config),
        options_(options),
        most_steps_(most_steps(config, sequences())),
        plan_(call_for({most_steps_, sequences()})),
        weights_(std::move(weights)),
        workspace_(values_in(*plan_, kWorkspace)),
        state_stride_(plan_->layout.forward.states.stride),
        states_(plan_->model.layers * sequences() * state_stride_) {
    args_.buffers[kPrepacked] = weights_->data();
    args_.buffers[kWorkspace] = workspace_.data();
    for (Index which = 0; which < plan_->model.cell().states.size(); ++which) {
      T* const first = state(which, 0, 0).data;
      args_.initial_states.push_back({first, sequences() * state_stride_, state_stride_, {}});
      args_.final_states.push_back(
          {first, sequences() * state_stride_, state_stride_, GradReq::kWrite});
    }
    fused_layers_.bind(Tensors<T>(*plan_, args_), state_rows());
  }
  OpenStream(const OpenStream&) = delete;
  OpenStream& operator=(const OpenStream&) = delete;

  Status open_another(const StreamOptions& options, Pointer& opened) const override {
    RNNKIT_RETURN_IF_ERROR(check(source_, config_, options));
    return without_throwing([&] {
      opened = std::make_unique<OpenStream>(source_, config_, weights_, options);
      return Status{};
    });
  }

  Pointer copy() const override {
    auto other = std::make_unique<OpenStream>(source_, config_, weights_, options_);
    other->states_ = states_;  // In place, since they are as long.
    return other;
  }

  void process(const T* x, T* y, Index steps, const T* const* side_inputs) noexcept override {
    if (steps > fused_layers_.most_steps()) return run_driver_in_pieces(x, y, steps, side_inputs);
    fused_layers_.run(x, y, steps);
  }

  void reset() noexcept override {
    plan_->kernels.copy({}, state_rows(), {plan_->model.layers * sequences(), state_stride_});
  }

  void reset(Index sequence) noexcept override {
    if (!Range{0, sequences()}.contains(sequence)) return;
    plan_->kernels.copy({}, {state_rows().row(sequence), sequences() * state_stride_},
                        {plan_->model.layers, state_stride_});
  }

  Span<T> state(Index which, Index layer, Index sequence) noexcept override {
    const Model& model = plan_->model;
    if (!Range{0, model.cell().states.size()}.contains(which) ||
        !Range{0, model.layers}.contains(layer) || !Range{0, sequences()}.contains(sequence))
      return {};
    return {state_rows().row(layer * sequences() + sequence) + model.cell().state_columns[which],
            static_cast<std::size_t>(model.cell().states[which])};
  }

 private:
  /// The most steps that the workspace holds. A longer call is cut, which changes no bit.
  /// Many steps at once only serve to reuse the weights, so their memory is in proportion to those.
  static Index most_steps(const Config& config, Index sequences) {
    constexpr Index kSpareBytes = 8 << 20;
    const Model model(config, config.precision, kLine<T>);
    const auto layout = [&](Index steps) {
      return MemoryLayout<T>(model, {steps, sequences}, Pass::kPrepacked);
    };
    const MemoryLayout<T> one = layout(1);
    const Index most_bytes = one.bytes(kWorkspace) + one.bytes(kPrepacked) + kSpareBytes;
    Index steps = ceil_div(kSegmentRows, sequences);
    while (layout(steps).bytes(kWorkspace) > most_bytes) steps /= 2;
    return steps;
  }

  static Index values_in(const Plan<T>& plan, BufferId which) {
    return plan.layout.bytes(which) / Index{sizeof(T)};
  }

  static Status check(KernelSource<T> source, const Config& config, const StreamOptions& options) {
    RNNKIT_RETURN_IF_ERROR(check_size("sequences", options.sequences, 1, kMaxBatchSize));
    Batch longest{ceil_div(kSegmentRows, options.sequences), options.sequences};
    RNNKIT_RETURN_IF_ERROR(
        check_shape<T>(source.set, config, longest, Pass::kPrepacked, config.precision));
    longest.seq_length = most_steps(config, options.sequences);
    RNNKIT_RETURN_IF_ERROR(
        check_call<T>({source, config, longest, Pass::kPrepacked, options.runtime}));
    if (options.fast_activations &&
        (!std::is_same_v<T, float> || config.custom_cell || has_options(config))) {
      return fail(Code::kUnsupported,
                  "fast_activations is for float, and for built-in cells without peepholes, "
                  "coupled gates, clips or other activations");
    }
    if (config.direction == Direction::kForward) return {};
    return fail(Code::kUnsupported,
                "direction is %s, which needs a sequence's end before it starts",
                config.direction == Direction::kReverse ? "kReverse" : "kBidirectional");
  }

  Call<T> call_for(const Batch& batch) const {
    return {source_,
            config_,
            batch,
            Pass::kPrepacked,
            options_.runtime,
            config_.precision,
            options_.fast_activations};
  }

  /// The plan is made again only when the number of steps changes.
  RNNKIT_NOINLINE void run_driver_in_pieces(const T* x, T* y, Index steps,
                                            const T* const* side_inputs) {
    for (Index step = 0; step < steps; step += most_steps_) {
      const Index row = step * sequences();
      args_.x = x + row * plan_->model.input_width(0);
      args_.y = y ? y + row * plan_->model.h_width() : nullptr;
      const auto& sides = plan_->model.cell().side_inputs;
      const Batch piece = {std::min(steps - step, most_steps_), sequences()};
      for (Index number = 0; number < sides.size(); ++number) {
        const SideInputSpec& side = sides[number];
        const T* const data = side_inputs ? side_inputs[number] : nullptr;
        side_inputs_[number] = {data ? data + (side.is_per_sequence ? 0 : row * side.width) : data,
                                data ? static_cast<std::size_t>(side_values(side, piece)) : 0};
      }
      // The plan is rebuilt at the same address, since fused_layers_ points at its cells.
      if (piece.seq_length != plan_->batch.seq_length) plan_.emplace(call_for(piece));
      plan_->batch.side_inputs.data = side_inputs_;
      run_driver<Forward<T>>(*plan_, args_);
      args_.steps_before += piece.seq_length;
    }
  }

  Index sequences() const { return options_.sequences; }
  /// A row of states for each layer, and within that for each sequence.
  Matrix<T> state_rows() { return {states_.data(), state_stride_}; }

  const KernelSource<T> source_;
  const Config config_;
  const StreamOptions options_;
  const Index most_steps_;
  std::optional<Plan<T>> plan_;  ///< Never empty, but a plan cannot be assigned.
  const SharedWeights weights_;  ///< Packed, and then only read.
  Lines<T> workspace_;
  const Index state_stride_;
  Lines<T> states_;
  SideInput side_inputs_[kMaxSideInputs];
  Arguments<T> args_;
  FusedLayers<T> fused_layers_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
