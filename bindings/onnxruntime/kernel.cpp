#include "kernel.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <rnnkit/rnnkit.hpp>

#include "errors.hpp"

namespace provider {
namespace {

using rnnkit::Index;
using Shape = std::vector<std::int64_t>;

enum Input : std::size_t { kX, kW, kR, kB, kLengths, kFirstH, kFirstC, kP };
constexpr const char* kInputNames[] = {"X",         "W",         "R", "B", "sequence_lens",
                                       "initial_h", "initial_c", "P"};
constexpr Input kWeights[] = {kW, kR, kB, kP};  ///< In the order of Format::kOnnx.

std::string text_of(const Shape& shape) {
  std::string text;
  for (const std::int64_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

/// An input, which may be absent.
template <class T>
struct Tensor {
  Tensor() = default;
  Tensor(Input which, const Ort::ConstValue& value) : name(kInputNames[which]), is_given(value) {
    if (!is_given) return;
    ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    const std::int64_t* sizes = nullptr;
    std::size_t rank = 0;
    Ort::ThrowOnError(
        Ort::GetApi().GetTensorElementTypeAndShapeDataReference(value, &type, &sizes, &rank));
    if (type != Ort::TypeToTensorType<T>::type) refuse(std::string(name) + " has the wrong type");
    shape.assign(sizes, sizes + rank);
    values = {value.GetTensorData<T>(), value.GetTensorSizeInBytes() / sizeof(T)};
  }

  void require_rank(std::size_t rank) const {
    if (shape.size() == rank) return;
    refuse(name + (" has the shape " + text_of(shape)) + ", but needs " + std::to_string(rank) +
           " axes");
  }
  void require_shape(const Shape& wanted) const {
    if (is_given && shape != wanted)
      refuse(name + (" has the shape " + text_of(shape)) + ", but needs " + text_of(wanted));
  }

  const char* name = "";
  bool is_given = false;
  Shape shape;
  rnnkit::Span<const T> values;
};

/// A whole config, and its packed parameters.
struct Model {
  Model(const rnnkit::Config& of_attributes, Index hidden_size,
        std::map<Input, Tensor<float>> weights)
      : config(of_attributes) {
    weights[kW].require_rank(3);
    weights[kR].require_rank(3);
    config.input_size = weights[kW].shape[2];
    config.hidden_size = hidden_size != 0 ? hidden_size : weights[kR].shape[2];
    config.bias = weights[kB].is_given ? rnnkit::Bias::kBoth : rnnkit::Bias::kNone;
    config.peephole = weights[kP].is_given;
    require(rnnkit::check<float>(config, {0, 0}, rnnkit::Pass::kInference));

    std::vector<rnnkit::Span<const float>> tensors;
    for (const Input which : kWeights) {
      if (!weights[which].is_given) continue;
      const auto wanted = rnnkit::format_tensor(config, rnnkit::Format::kOnnx, tensors.size());
      weights[which].require_shape({wanted.shape, wanted.shape + wanted.rank});
      tensors.push_back(weights[which].values);
    }
    std::vector<float> flat(rnnkit::param_count(config));
    require(rnnkit::import_params<float>(config, rnnkit::Format::kOnnx, tensors, flat));
    packed.resize(rnnkit::prepacked_bytes<float>(config));
    require(rnnkit::prepack<float>(config, flat, packed));
  }

  rnnkit::Config config;
  std::vector<std::byte> packed;
};

/// Runs share nothing that changes once the weights are packed, so any number may go on at once.
class Kernel : public OrtKernelImpl {
 public:
  Kernel(const Ort::ConstKernelInfo& info, const Attributes& attributes,
         const rnnkit::Config& config, ThreadCount& threads)
      : OrtKernelImpl{},
        config_(config),
        hidden_size_(attributes.hidden_size),
        is_batch_major_(attributes.layout == 1),
        threads_(threads) {
    for (const Input which : kWeights)
      weight_count_ += which < info.GetInputCount() && !info.GetInputName(which).empty();
    OrtAllocator* arena = nullptr;
    Ort::ThrowOnError(Ort::GetApi().KernelInfoGetAllocator(info, OrtMemTypeDefault, &arena));
    allocator_ = Ort::Allocator(arena);
    ort_version_supported = ORT_API_VERSION;
    Release = [](OrtKernelImpl* self) noexcept { delete static_cast<Kernel*>(self); };
    Compute = [](OrtKernelImpl* self, OrtKernelContext* context) noexcept {
      return as_status([&] { static_cast<Kernel*>(self)->compute(Ort::KernelContext(context)); });
    };
    PrePackWeight = [](OrtKernelImpl* self, const OrtValue* tensor, int index, OrtAllocator*,
                       OrtSharedPrePackedWeightCache*, bool* is_packed) noexcept {
      return as_status([&] {
        *is_packed =
            static_cast<Kernel*>(self)->take(static_cast<Input>(index), Ort::ConstValue(tensor));
      });
    };
  }

 private:
  /// Keeps a constant input if it is a weight, and packs them all once the last has come.
  bool take(Input which, const Ort::ConstValue& value) {
    if (std::count(std::begin(kWeights), std::end(kWeights), which) == 0) return false;
    Tensor<float>& tensor = constants_[which] = {which, value};
    tensor.values =
        copies_.emplace_back(tensor.values.data, tensor.values.data + tensor.values.count);
    if (constants_.size() == weight_count_) pack();
    return true;
  }

  void pack() {
    model_.emplace(config_, hidden_size_, constants_);
    constants_.clear();
    copies_.clear();
  }

  template <class T>
  static Tensor<T> input(const Ort::KernelContext& context, Input which) {
    return {which, which < context.GetInputCount() ? context.GetInput(which) : Ort::ConstValue()};
  }

  /// Null if the node lacks it.
  static float* output(const Ort::KernelContext& context, std::size_t index, const Shape& shape) {
    if (index >= context.GetOutputCount()) return nullptr;
    Ort::UnownedValue value = context.GetOutput(index, shape);
    return value ? value.GetTensorMutableData<float>() : nullptr;
  }

  /// The first run packs the weights if ONNX Runtime has not offered them all to take(). It offers
  /// none from two or more graphs further out, and none if the session disables prepacking.
  const Model& packed_model(const Ort::KernelContext& context) {
    const std::lock_guard<std::mutex> lock(packing_);
    if (!model_) {
      for (const Input which : kWeights) {
        if (constants_.count(which) == 0) constants_[which] = input<float>(context, which);
      }
      pack();
    }
    return *model_;
  }

  void compute(const Ort::KernelContext& context) {
    const Model& model = packed_model(context);
    const rnnkit::Config& config = model.config;
    const auto x = input<float>(context, kX);
    x.require_rank(3);
    x.require_shape({x.shape[0], x.shape[1], config.input_size});
    const Index steps = x.shape[is_batch_major_], sequences = x.shape[!is_batch_major_];
    const Index units = config.hidden_size;
    const Index directions = config.direction == rnnkit::Direction::kBidirectional ? 2 : 1;
    const Shape state_shape =
        is_batch_major_ ? Shape{sequences, directions, units} : Shape{directions, sequences, units};
    const auto lengths = input<std::int32_t>(context, kLengths);
    const auto first_h = input<float>(context, kFirstH), first_c = input<float>(context, kFirstC);
    lengths.require_shape({sequences});
    first_h.require_shape(state_shape);
    first_c.require_shape(state_shape);
    const rnnkit::Batch batch = {
        steps, sequences,
        is_batch_major_ ? rnnkit::Layout::kBatchMajor : rnnkit::Layout::kTimeMajor,
        lengths.values.data};

    float* const y = output(context, 0,
                            is_batch_major_ ? Shape{sequences, steps, directions, units}
                                            : Shape{steps, directions, sequences, units});
    float* const last[] = {output(context, 1, state_shape), output(context, 2, state_shape)};
    const Index per_direction = is_batch_major_ ? units : sequences * units;
    const Index per_sequence = is_batch_major_ ? directions * units : units;
    const rnnkit::Inputs<float> in = {x.values.data,
                                      {first_h.values.data, per_direction, per_sequence},
                                      {first_c.values.data, per_direction, per_sequence}};
    rnnkit::Outputs<float> out = {
        y, {last[0], per_direction, per_sequence}, {last[1], per_direction, per_sequence}};
    if (!is_batch_major_) out.y = {y, directions * per_direction, units, per_direction};

    // From the session's arena, where the last run's is still warm.
    Ort::MemoryAllocation memory = allocator_.GetAllocation(
        rnnkit::workspace_bytes<float>(config, batch, rnnkit::Pass::kPrepacked));
    const rnnkit::Workspace workspace = {memory.get(), memory.size()};
    SessionExecutor executor(context, threads_.get(context));
    require(rnnkit::forward_prepacked<float>(config, batch, model.packed, in, out, workspace,
                                             {&executor}));

    // ONNX Runtime ends an empty sequence with zeros, where rnnkit keeps the first state.
    for (Index n = 0; n < sequences && (batch.lengths || steps == 0); ++n) {
      if (batch.lengths && batch.lengths[n] > 0) continue;
      for (float* const state : last) {
        for (Index direction = 0; state && direction < directions; ++direction)
          std::fill_n(state + direction * per_direction + n * per_sequence, units, 0.0F);
      }
    }
  }

  const rnnkit::Config config_;
  const Index hidden_size_;
  const bool is_batch_major_;
  ThreadCount& threads_;
  Ort::Allocator allocator_{nullptr};
  std::size_t weight_count_ = 0;
  std::map<Input, Tensor<float>> constants_;  ///< The weights, until they are packed.
  std::vector<std::vector<float>> copies_;    ///< Of their values.
  std::mutex packing_;
  std::optional<Model> model_;
};

}  // namespace

void require_gain(const Ort::ConstNode& node) {
  const std::vector<Ort::ConstValueInfo> inputs = node.GetInputs();
  // On short input, packing at each run would take many times as long as ONNX Runtime's kernel.
  for (const Input which : kWeights) {
    if (which >= inputs.size() || !inputs[which] || inputs[which].IsConstantInitializer()) continue;
    refuse(kInputNames[which] + (" ('" + inputs[which].GetName()) +
           "') is not a constant: it is computed, or listed among a graph's inputs");
  }

  const auto columns = [&](Input which) {
    Ort::ConstValue value;
    Ort::ThrowOnError(inputs[which].GetInitializer(value));
    const Shape shape = value.GetTensorTypeAndShapeInfo().GetShape();
    return shape.empty() ? 0 : shape.back();
  };
  const Index features = columns(kW), units = columns(kR);
  // Nearly all the time goes to the input's product, for which rnnkit copies x and pads the gates.
  if (units < 64 && features > std::max<Index>(128, 24 * units))
    refuse("ONNX Runtime is as fast where so wide an input feeds so few units");

  // ONNX Runtime's RNN, unlike its LSTM and GRU, starts a run about a microsecond sooner.
  const Shape x = inputs[kX].TypeInfo().GetTensorTypeAndShapeInfo().GetShape();
  const auto is_few = [](Index count) { return count > 0 && count < 8; };  // -1 if it is not fixed.
  if (node.GetOperatorType() == "RNN" && units < 128 && x.size() == 3 && is_few(x[0]) &&
      is_few(x[1]) && is_few(x[0] * x[1]))
    refuse("ONNX Runtime is faster on so few steps of so small a node");
}

OrtKernelImpl* new_kernel(const Ort::ConstKernelInfo& info, const Attributes& attributes,
                          const rnnkit::Config& config, ThreadCount& threads) {
  return new Kernel(info, attributes, config, threads);
}

}  // namespace provider
