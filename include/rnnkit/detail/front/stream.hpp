// An open Stream: a plan that outlives its calls, and the memory that they use.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "rnnkit/detail/exec/forward.hpp"
#include "rnnkit/detail/exec/fused_layers.hpp"
#include "rnnkit/detail/front/buffers.hpp"
#include "rnnkit/detail/front/check_call.hpp"
#include "rnnkit/detail/front/check_params.hpp"
#include "rnnkit/types/span.hpp"
#include "rnnkit/types/stream_options.hpp"

namespace rnnkit::detail {

/// A Stream has one type in every file of a program. Through this it runs the kernels of the file
/// that opened it, whatever the flags of the others.
template <class T>
class AnyStream {
 public:
  using Pointer = std::unique_ptr<AnyStream>;

  virtual ~AnyStream() = default;
  virtual Status open_another(const StreamOptions& options, Pointer& opened) const = 0;
  virtual Pointer copy() const = 0;
  virtual void process(const T* x, T* y, Index steps, const T* const* side_inputs) noexcept = 0;
  virtual void reset() noexcept = 0;
  virtual void reset(Index sequence) noexcept = 0;
  virtual Span<T> state(Index which, Index layer, Index sequence) noexcept = 0;
};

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
  using Weights = std::shared_ptr<Lines<T>>;

  static Status open(const Config& config, const Params<T>& params, const StreamOptions& options,
                     Pointer& opened) {
    RNNKIT_RETURN_IF_ERROR(check(config, options));
    const Model model(config, config.precision);
    RNNKIT_RETURN_IF_ERROR(check_params(model, params));
    RNNKIT_RETURN_IF_ERROR(check_weight_range(model, params));
    return without_throwing([&] {
      const Plan<T> plan(config, {0, 0}, Pass::kPrepacked, {}, config.precision);
      const auto weights = std::make_shared<Lines<T>>(values_in(plan, kPrepacked));
      Arguments<T> args;
      args.params = &params;
      args.buffers[kPrepacked] = weights->data();
      const Tensors<T> tensors(plan, args);
      Team::run(nullptr, plan.partition, Prepack<T>{tensors});
      opened = std::make_unique<OpenStream>(config, weights, options);
      return Status{};
    });
  }

  OpenStream(const Config& config, Weights weights, const StreamOptions& options)
      : config_(config),
        options_(options),
        most_steps_(most_steps(config, sequences())),
        plan_(plan_for(most_steps_)),
        weights_(std::move(weights)),
        workspace_(values_in(*plan_, kWorkspace)),
        state_stride_(plan_->layout.forward.states.stride),
        states_(plan_->model.layers * sequences() * state_stride_) {
    args_.buffers[kPrepacked] = weights_->data();
    args_.buffers[kWorkspace] = workspace_.data();
    args_.first_states = first_states_;
    args_.last_states = last_states_;
    args_.more_first_states = {first_states_ + 2, kMaxStates - 2};
    args_.more_state_grads = {last_states_ + 2, kMaxStates - 2};
    for (Index which = 0; which < plan_->model.cell().states.size(); ++which) {
      const State<T> view(state(which, 0, 0).data, sequences() * state_stride_, state_stride_);
      first_states_[which] = view;
      last_states_[which] = {view, GradReq::kWrite};
    }
    fused_layers_.bind(Tensors<T>(*plan_, args_), state_rows());
  }
  OpenStream(const OpenStream&) = delete;
  OpenStream& operator=(const OpenStream&) = delete;

  Status open_another(const StreamOptions& options, Pointer& opened) const override {
    RNNKIT_RETURN_IF_ERROR(check(config_, options));
    return without_throwing([&] {
      opened = std::make_unique<OpenStream>(config_, weights_, options);
      return Status{};
    });
  }

  Pointer copy() const override {
    auto other = std::make_unique<OpenStream>(config_, weights_, options_);
    other->states_ = states_;  // In place, since they are as long.
    return other;
  }

  void process(const T* x, T* y, Index steps, const T* const* side_inputs) noexcept override {
    if (steps <= 0) return;
    if (steps <= fused_layers_.most_steps()) return fused_layers_.run(x, y, steps);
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
      run_plan(piece.seq_length);
    }
  }

  void reset() noexcept override {
    plan_->kernels->copy({}, state_rows(), {plan_->model.layers * sequences(), state_stride_});
  }

  void reset(Index sequence) noexcept override {
    if (!Range{0, sequences()}.contains(sequence)) return;
    plan_->kernels->copy({}, {state_rows().row(sequence), sequences() * state_stride_},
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
  /// The most steps that the workspace has room for. A longer call is cut, which changes no bit.
  /// Many steps at once only serve to reuse the weights, so their room is in proportion to those.
  static Index most_steps(const Config& config, Index sequences) {
    constexpr Index kSpareBytes = 8 << 20;
    const Model model(config, config.precision, kLine<T>);
    const auto bytes = [&](BufferId which, Index steps) {
      return MemoryLayout<T>(model, {steps, sequences}, Pass::kPrepacked).bytes(which);
    };
    const Index most_bytes = bytes(kWorkspace, 1) + bytes(kPrepacked, 1) + kSpareBytes;
    Index steps = ceil_div(kSegmentRows, sequences);
    while (bytes(kWorkspace, steps) > most_bytes) steps /= 2;
    return steps;
  }

  static Index values_in(const Plan<T>& plan, BufferId which) {
    return plan.layout.bytes(which) / Index{sizeof(T)};
  }

  static Status check(const Config& config, const StreamOptions& options) {
    RNNKIT_RETURN_IF_ERROR(check_size("sequences", options.sequences, 1, kMaxBatchSize));
    Batch longest{ceil_div(kSegmentRows, options.sequences), options.sequences};
    constexpr Pass kPass = Pass::kPrepacked;
    RNNKIT_RETURN_IF_ERROR(
        check_call<T>(config, longest, kPass, options.runtime, config.precision));
    longest.seq_length = most_steps(config, options.sequences);
    RNNKIT_RETURN_IF_ERROR(check_addressable<T>(config, longest, kPass, config.precision));
    if (options.fast_activations &&
        (!std::is_same_v<T, float> || config.custom_cell || is_general_cell(config))) {
      return fail(Code::kUnsupported,
                  "fast_activations is for float, and for built-in cells without peepholes, "
                  "coupled gates, clips or other activations");
    }
    if (config.direction == Direction::kForward) return {};
    return fail(Code::kUnsupported,
                "direction is %s, which needs a sequence's end before it starts",
                config.direction == Direction::kReverse ? "kReverse" : "kBidirectional");
  }

  Plan<T> plan_for(Index steps) const {
    Plan<T> plan(config_, {steps, sequences()}, Pass::kPrepacked, options_.runtime,
                 config_.precision);
    if constexpr (std::is_same_v<T, float>) {
      if (!options_.fast_activations) return plan;
      const CellKernels<T> fast = RNNKIT_FOR_ISA(options_.runtime.isa, fast_kernels<T>)(config_);
      plan.stages = fast.stages;
      if (plan.fused) plan.fused = fast.fused;
    }
    return plan;
  }

  /// The plan is made again only when the number of steps changes.
  void run_plan(Index steps) {
    if (steps != plan_->batch.seq_length) plan_.emplace(plan_for(steps));
    plan_->batch.side_inputs.data = side_inputs_;
    const Tensors<T> tensors(*plan_, args_);
    Team::run(plan_->executor, plan_->partition, Forward<T>{tensors});
    args_.steps_before += steps;
  }

  Index sequences() const { return options_.sequences; }
  /// By layer, then by sequence.
  Matrix<T> state_rows() { return {states_.data(), state_stride_}; }

  const Config config_;
  const StreamOptions options_;
  const Index most_steps_;
  std::optional<Plan<T>> plan_;  ///< Never empty, but a plan cannot be assigned.
  const Weights weights_;        ///< Packed, and then only read.
  Lines<T> workspace_;
  const Index state_stride_;
  Lines<T> states_;
  State<const T> first_states_[kMaxStates];
  Grad<State<T>> last_states_[kMaxStates];
  SideInput side_inputs_[kMaxSideInputs];
  Arguments<T> args_;
  FusedLayers<T> fused_layers_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
