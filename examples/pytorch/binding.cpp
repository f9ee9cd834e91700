// rnnkit on PyTorch's tensors and threads, as the class torch.classes.rnnkit.Call.
#include <ATen/Dispatch.h>
#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <torch/custom_class.h>
#include <torch/library.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <rnnkit/api.hpp>

namespace {

using rnnkit::Index;
using rnnkit::Param;
using rnnkit::Pass;
using MaybeTensor = std::optional<at::Tensor>;
using Tensors = std::vector<MaybeTensor>;

/// The order of a call's inputs and outputs, and of their gradients. Only inputs have weights.
enum Slot : std::size_t { kSequence, kHidden, kCell, kFirstWeight };

/// Follows torch.set_num_threads().
class TorchExecutor final : public rnnkit::Executor {
 public:
  int concurrency() const noexcept override {
    return at::in_parallel_region() ? 1 : at::get_num_threads();
  }

  void run(int tasks, void (*task)(void*, int), void* arg) noexcept override {
    at::parallel_for(0, tasks, 1, [=](Index begin, Index end) {
      for (Index index = begin; index < end; ++index) task(arg, static_cast<int>(index));
    });
  }
};

void require(const rnnkit::Status& status) {
  TORCH_CHECK(status.ok(), "rnnkit: ", status.message());
}

/// Null for None. Throws if the tensor holds another type than T.
template <class T>
T* data(const MaybeTensor& tensor) {
  if (!tensor) return nullptr;
  TORCH_CHECK(tensor->is_cpu(), "rnnkit: a tensor is on ", tensor->device(), ", not the CPU");
  TORCH_CHECK(tensor->is_contiguous(), "rnnkit: a tensor is not contiguous");
  return tensor->data_ptr<T>();
}

template <class View, class T>
rnnkit::Grad<View> grad(T* destination) {
  return {destination, destination ? rnnkit::GradReq::kWrite : rnnkit::GradReq::kNull};
}

template <class Buffer>
Buffer lend(const at::Tensor& bytes) {
  return {bytes.data_ptr(), bytes.nbytes()};
}

at::Tensor new_bytes(const at::Tensor& like, std::size_t count) {
  return like.new_empty({static_cast<Index>(count)}, at::kByte);
}

/// One batch through one module. The module checks the shapes of x and the state.
class Call : public torch::CustomClassHolder {
 public:
  Call(const std::string& mode, Index input_size, Index hidden_size, Index num_layers,
       bool bidirectional, bool bias, Index proj_size) {
    static const std::map<std::string, rnnkit::Cell> cells = {{"LSTM", rnnkit::Cell::kLstm},
                                                              {"GRU", rnnkit::Cell::kGru},
                                                              {"RNN_TANH", rnnkit::Cell::kRnnTanh},
                                                              {"RNN_RELU", rnnkit::Cell::kRnnRelu}};
    config_ = {cells.at(mode), input_size, hidden_size, num_layers};
    if (bidirectional) config_.direction = rnnkit::Direction::kBidirectional;
    if (!bias) config_.bias = rnnkit::Bias::kNone;
    config_.projection_size = proj_size;
  }

  /// With `lengths`, the rows are those of a PackedSequence.
  void set_batch(Index steps, Index sequences, bool batch_first, const MaybeTensor& lengths) {
    batch_.seq_length = steps;
    batch_.batch_size = sequences;
    batch_.layout = batch_first ? rnnkit::Layout::kBatchMajor : rnnkit::Layout::kTimeMajor;
    if (lengths) batch_.layout = rnnkit::Layout::kPacked;
    batch_.lengths = data<std::int32_t>(lengths);
    lengths_ = lengths;
  }

  void set_dropout(double rate, Index seed) {
    batch_.dropout = {rate, static_cast<std::uint64_t>(seed)};
  }

  void set_checkpoint_interval(Index interval) { batch_.checkpoint_interval = interval; }

  /// Fills `outputs`. With `training`, returns the reserve that backward takes.
  MaybeTensor forward(const Tensors& inputs, const Tensors& outputs, bool training) {
    const at::Tensor& x = inputs.at(kSequence).value();
    return AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "rnnkit", [&]() -> MaybeTensor {
      using T = scalar_t;
      const rnnkit::Inputs<T> in{data<T>(x), data<T>(inputs.at(kHidden)),
                                 data<T>(inputs.at(kCell))};
      const rnnkit::Outputs<T> out{data<T>(outputs.at(kSequence)), data<T>(outputs.at(kHidden)),
                                   data<T>(outputs.at(kCell))};
      const auto params = weights<T>(inputs);
      const at::Tensor scratch =
          workspace<T>(x, training ? Pass::kForwardTraining : Pass::kInference);
      if (!training) {
        require(rnnkit::forward_inference<T>(config_, batch_, params, in, out,
                                             lend<rnnkit::Workspace>(scratch), {&executor_}));
        return std::nullopt;
      }
      at::Tensor reserve = new_bytes(x, rnnkit::reserve_bytes<T>(config_, batch_));
      require(rnnkit::forward_training<T>(config_, batch_, params, in, out,
                                          lend<rnnkit::Reserve>(reserve),
                                          lend<rnnkit::Workspace>(scratch), {&executor_}));
      return reserve;
    });
  }

  /// Fills those of `input_grads` that are not None, and skips the work for the others.
  void backward(const Tensors& inputs, const at::Tensor& reserve, const Tensors& output_grads,
                const Tensors& input_grads) {
    const at::Tensor& x = inputs.at(kSequence).value();
    AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "rnnkit", [&] {
      using T = scalar_t;
      const rnnkit::OutputGrads<T> from{data<T>(output_grads.at(kSequence)),
                                        data<T>(output_grads.at(kHidden)),
                                        data<T>(output_grads.at(kCell))};
      const rnnkit::InputGrads<T> to{grad<rnnkit::Sequence<T>>(data<T>(input_grads.at(kSequence))),
                                     grad<rnnkit::State<T>>(data<T>(input_grads.at(kHidden))),
                                     grad<rnnkit::State<T>>(data<T>(input_grads.at(kCell)))};
      std::vector<rnnkit::LayerGrads<T>> weight_grads;
      for (const rnnkit::LayerParams<T>& layer : weights<T>(input_grads)) {
        weight_grads.push_back({grad<T*>(layer.w_ih), grad<T*>(layer.w_hh), grad<T*>(layer.b_ih),
                                grad<T*>(layer.b_hh), grad<T*>(layer.w_hr)});
      }
      const at::Tensor scratch = workspace<T>(x, Pass::kBackward);
      require(rnnkit::backward<T>(config_, batch_, weights<T>(inputs), data<T>(x), from, to,
                                  {weight_grads.data(), weight_grads.size()},
                                  lend<rnnkit::Reserve>(reserve), lend<rnnkit::Workspace>(scratch),
                                  {&executor_}));
    });
  }

 private:
  /// Points at PyTorch's own tensors: nothing is flattened or copied.
  template <class T>
  std::vector<rnnkit::LayerParams<T>> weights(const Tensors& tensors) const {
    const Index directions = config_.direction == rnnkit::Direction::kBidirectional ? 2 : 1;
    std::vector<rnnkit::LayerParams<T>> layers;
    std::size_t slot = kFirstWeight;
    for (Index index = 0; index < config_.num_layers * directions; ++index) {
      const auto next = [&](Param param) -> T* {
        const rnnkit::Block block =
            rnnkit::param_block(config_, index / directions, index % directions, param);
        if (block.rows == 0) return nullptr;
        const MaybeTensor& tensor = tensors.at(slot++);
        TORCH_CHECK(!tensor || tensor->numel() == block.rows * block.cols, "rnnkit: a weight is ",
                    tensor->sizes(), ", not [", block.rows, ", ", block.cols, "]");
        return data<T>(tensor);
      };
      layers.push_back({next(Param::kInputWeight), next(Param::kRecurrentWeight),
                        next(Param::kInputBias), next(Param::kRecurrentBias),
                        next(Param::kProjection)});
    }
    return layers;
  }

  template <class T>
  at::Tensor workspace(const at::Tensor& like, Pass pass) const {
    return new_bytes(like, rnnkit::workspace_bytes<T>(config_, batch_, pass));
  }

  rnnkit::Config config_;
  rnnkit::Batch batch_;
  MaybeTensor lengths_;  ///< Keeps batch_.lengths alive.
  TorchExecutor executor_;
};

}  // namespace

TORCH_LIBRARY(rnnkit, library) {
  library.class_<Call>("Call")
      .def(torch::init<std::string, Index, Index, Index, bool, bool, Index>())
      .def("set_batch", &Call::set_batch)
      .def("set_dropout", &Call::set_dropout)
      .def("set_checkpoint_interval", &Call::set_checkpoint_interval)
      .def("forward", &Call::forward)
      .def("backward", &Call::backward);
}
