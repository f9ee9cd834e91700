// oneDNN in the comparison, through its C++ API.
//
// Primitives, scratchpads and aligned tensors are made outside the clock, and oneDNN chooses the
// layouts of the weights. For inference they are reordered once. For training they are kept in the
// layout of their gradients, where an optimiser would update them, so that a step pays only for
// the reorders that it cannot avoid, and for clearing the gradients, which oneDNN adds to.
//
// Variants: "float"; and "bfloat16", in which x, y, h and the weights are bfloat16, converted
// outside the clock. The bias, c and every gradient stay float, as oneDNN requires.
#include <omp.h>
#include <dnnl.hpp>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "compare/onednn_params.hpp"
#include "compare/onednn_primitives.hpp"
#include "compare/worker.hpp"

namespace bench {
namespace {

using dnnl::memory;
using Arguments = std::unordered_map<int, memory>;
using Tag = memory::format_tag;
using Type = memory::data_type;

/// Whether a matrix is ldigo, as its gradient is, whatever its padding.
bool is_ldigo(const memory::desc& matrix) {
  if (matrix.get_format_kind() != memory::format_kind::blocked) return false;
  return matrix.get_inner_nblks() == 0 && matrix.get_strides().back() == 1;
}

void clear(const memory& tensor) {
  constexpr std::size_t kChunkBytes = std::size_t{1} << 16;
  auto* bytes = static_cast<std::byte*>(tensor.get_data_handle());
  const std::size_t size = tensor.get_desc().get_size();
#pragma omp parallel for if (size > kChunkBytes)
  for (std::size_t first = 0; first < size; first += kChunkBytes) {
    std::memset(bytes + first, 0, std::min(kChunkBytes, size - first));
  }
}

/// A primitive with its arguments laid out for the C call, which spares each run a hash table.
class Call {
 public:
  Call(dnnl::primitive primitive, Arguments arguments)
      : primitive_(std::move(primitive)), arguments_(std::move(arguments)) {
    for (const auto& [name, tensor] : arguments_) list_.push_back({name, tensor.get()});
  }

  void run(const dnnl::stream& stream) const {
    dnnl::error::wrap_c_api(dnnl_primitive_execute(primitive_.get(), stream.get(),
                                                   static_cast<int>(list_.size()), list_.data()),
                            "oneDNN could not run a primitive");
  }

 private:
  dnnl::primitive primitive_;
  Arguments arguments_;
  std::vector<dnnl_exec_arg_t> list_;
};

class OnednnWorkload final : public Workload {
 public:
  OnednnWorkload(const Problem& problem, Results& results, Type type)
      : problem_(problem), results_(results), shape_(problem.shape), type_(type) {
    // oneDNN's own stacking keeps the directions apart, and gives every layer the same input size.
    const rnnkit::Config& config = shape_.config;
    const bool stacks = shape_.directions() == 1 && config.input_size == config.hidden_size;
    depth_ = stacks ? config.num_layers : 1;
    for (Index layer = 0; layer < config.num_layers; layer += depth_) add_group(layer);

    fill(groups_.front().at(DNNL_ARG_SRC_LAYER), problem.x.data());
    if (shape_.training) fill(groups_.back().at(DNNL_ARG_DIFF_DST_LAYER), problem.dy.data());
  }

  void run() override {
    for (const Call& call : forward_) call.run(stream_);
    for (const memory& gradient : gradients_) clear(gradient);
    for (const Call& call : backward_) call.run(stream_);
    stream_.wait();
  }

  void collect() override {
    copy_out(groups_.back().at(DNNL_ARG_DST_LAYER), results_.y.data());
    if (shape_.training) copy_out(groups_.front().at(DNNL_ARG_DIFF_SRC_LAYER), results_.dx.data());
    Index layer = 0;
    for (Arguments& group : groups_) {
      for (const auto& [name, states] : {std::pair{DNNL_ARG_DST_ITER, &results_.hy},
                                         {DNNL_ARG_DST_ITER_C, &results_.cy},
                                         {DNNL_ARG_DIFF_SRC_ITER, &results_.dhx},
                                         {DNNL_ARG_DIFF_SRC_ITER_C, &results_.dcx}}) {
        if (!states->empty()) copy_out(group.at(name), states->data() + state_offset(layer));
      }
      if (shape_.training) collect_param_grads(group, layer);
      layer += depth_;
    }
  }

 private:
  Index state_offset(Index layer) const {
    return layer * shape_.directions() * shape_.batch.batch_size * shape_.config.hidden_size;
  }

  RnnDescs describe_group(Index layer, Type type) const {
    const Index steps = shape_.batch.seq_length;
    const Index sequences = shape_.batch.batch_size;
    const Index directions = shape_.directions();
    const Index units = shape_.config.hidden_size;
    const Index inputs = layer == 0 ? shape_.config.input_size : directions * units;
    const Index gates = onednn_gates(shape_.config.cell);
    const memory::dims state = {depth_, directions, sequences, units};
    return {
        {{steps, sequences, inputs}, type, Tag::tnc},
        {state, type, Tag::ldnc},
        {state, Type::f32, Tag::ldnc},
        {{depth_, directions, inputs, gates, units}, type, Tag::any},
        {{depth_, directions, units, gates, units}, type, Tag::any},
        {{depth_, directions, onednn_bias_blocks(shape_.config.cell), units}, Type::f32, Tag::ldgo},
        {{steps, sequences, directions * units}, type, Tag::tnc}};
  }

  /// Gives `arguments` a zeroed tensor for each of these that the primitive takes.
  void allocate(const dnnl::primitive_desc& primitive, std::initializer_list<int> names,
                Arguments& arguments) const {
    for (const int name : names) {
      const memory::desc desc = primitive.query_md(dnnl::query::exec_arg_md, name);
      if (!desc.is_zero()) clear(arguments[name] = memory(desc, engine_));
    }
  }

  /// Adds the calls for `depth_` layers from `layer` on.
  void add_group(Index layer) {
    const RnnPrimitives primitives(engine_, shape_, describe_group(layer, type_));
    const auto forward = primitives.forward(shape_.training ? dnnl::prop_kind::forward_training
                                                            : dnnl::prop_kind::forward_inference);
    Arguments arguments;
    allocate(forward,
             {DNNL_ARG_SRC_LAYER, DNNL_ARG_SRC_ITER, DNNL_ARG_SRC_ITER_C, DNNL_ARG_WEIGHTS_LAYER,
              DNNL_ARG_WEIGHTS_ITER, DNNL_ARG_BIAS, DNNL_ARG_DST_LAYER, DNNL_ARG_DST_ITER,
              DNNL_ARG_DST_ITER_C, DNNL_ARG_WORKSPACE, DNNL_ARG_SCRATCHPAD},
             arguments);
    if (layer > 0) arguments[DNNL_ARG_SRC_LAYER] = groups_.back().at(DNNL_ARG_DST_LAYER);
    fill(arguments.at(DNNL_ARG_SRC_ITER), problem_.hx.data() + state_offset(layer));
    if (!problem_.cx.empty()) {
      fill(arguments.at(DNNL_ARG_SRC_ITER_C), problem_.cx.data() + state_offset(layer));
    }
    const OnednnParams params = to_onednn(shape_, layer, depth_, problem_.params);
    fill(arguments.at(DNNL_ARG_BIAS), params.bias.data());
    fill(arguments.at(DNNL_ARG_WEIGHTS_LAYER), params.w_ih.data());
    fill(arguments.at(DNNL_ARG_WEIGHTS_ITER), params.w_hh.data());

    if (shape_.training) {
      const auto backward = primitives.backward(describe_group(layer, Type::f32));
      groups_.push_back(add_backward(backward, arguments, params));
    } else {
      groups_.push_back(arguments);
    }
    forward_.emplace_back(dnnl::primitive(forward), arguments);
  }

  /// Returns the arguments of the backward call, which include those of the forward one.
  Arguments add_backward(const dnnl::primitive_desc& backward, const Arguments& forward_arguments,
                         const OnednnParams& params) {
    Arguments arguments = forward_arguments;
    allocate(backward,
             {DNNL_ARG_WEIGHTS_LAYER, DNNL_ARG_WEIGHTS_ITER, DNNL_ARG_DIFF_SRC_LAYER,
              DNNL_ARG_DIFF_SRC_ITER, DNNL_ARG_DIFF_SRC_ITER_C, DNNL_ARG_DIFF_WEIGHTS_LAYER,
              DNNL_ARG_DIFF_WEIGHTS_ITER, DNNL_ARG_DIFF_BIAS, DNNL_ARG_DIFF_DST_LAYER,
              DNNL_ARG_DIFF_DST_ITER, DNNL_ARG_DIFF_DST_ITER_C, DNNL_ARG_SCRATCHPAD},
             arguments);
    if (!groups_.empty()) {
      arguments[DNNL_ARG_DIFF_SRC_LAYER] = groups_.back().at(DNNL_ARG_DIFF_DST_LAYER);
    }
    backward_.emplace(backward_.begin(), dnnl::primitive(backward), arguments);

    const auto add_matrix = [&](int name, int gradient_name, const std::vector<float>& values) {
      const memory& gradient = arguments.at(gradient_name);
      memory kept = forward_arguments.at(name);
      if (!is_ldigo(kept.get_desc())) {
        const memory::desc layout = gradient.get_desc();
        kept = memory({layout.get_dims(), type_, layout.get_strides()}, engine_);
        fill(kept, values.data());
        forward_.push_back(reorder(kept, forward_arguments.at(name)));
      }
      backward_.insert(backward_.begin(), reorder(kept, arguments.at(name)));
      gradients_.push_back(gradient);
    };
    add_matrix(DNNL_ARG_WEIGHTS_LAYER, DNNL_ARG_DIFF_WEIGHTS_LAYER, params.w_ih);
    add_matrix(DNNL_ARG_WEIGHTS_ITER, DNNL_ARG_DIFF_WEIGHTS_ITER, params.w_hh);
    gradients_.push_back(arguments.at(DNNL_ARG_DIFF_BIAS));
    return arguments;
  }

  void collect_param_grads(const Arguments& group, Index layer) {
    OnednnParams grads = to_onednn(shape_, layer, depth_, problem_.params);  // For its sizes.
    copy_out(group.at(DNNL_ARG_DIFF_WEIGHTS_LAYER), grads.w_ih.data());
    copy_out(group.at(DNNL_ARG_DIFF_WEIGHTS_ITER), grads.w_hh.data());
    copy_out(group.at(DNNL_ARG_DIFF_BIAS), grads.bias.data());
    grads_from_onednn(shape_, layer, depth_, grads, results_.dparams);
  }

  static Call reorder(const memory& from, const memory& to) {
    return {dnnl::reorder(from, to), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}}};
  }

  /// Floats with the dimensions of `like`: ldgoi for a matrix, and otherwise row-major.
  memory view(const float* values, const memory& like) const {
    constexpr Tag kTagOfRank[] = {Tag::tnc, Tag::ldnc, Tag::ldgoi};
    const memory::dims dims = like.get_desc().get_dims();
    return {{dims, Type::f32, kTagOfRank[dims.size() - 3]}, engine_, const_cast<float*>(values)};
  }

  void fill(const memory& tensor, const float* values) {
    reorder(view(values, tensor), tensor).run(stream_);
    stream_.wait();
  }

  void copy_out(const memory& tensor, float* values) {
    reorder(tensor, view(values, tensor)).run(stream_);
    stream_.wait();
  }

  const Problem& problem_;
  Results& results_;
  const Shape& shape_;
  Type type_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  Index depth_;                    ///< The layers in one primitive.
  std::vector<Arguments> groups_;  ///< The tensors of each primitive, from the lowest up.
  std::vector<Call> forward_;
  std::vector<memory> gradients_;
  std::vector<Call> backward_;
};

std::unique_ptr<Workload> make(const Problem& problem, Results& results, const WorkerSetup& setup) {
  omp_set_num_threads(setup.threads);
  if (setup.variant != "float" && setup.variant != "bfloat16") {
    throw std::runtime_error("unknown variant " + setup.variant);
  }
  const Type type = setup.variant == "float" ? Type::f32 : Type::bf16;
  return std::make_unique<OnednnWorkload>(problem, results, type);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const dnnl::version_t& version = *dnnl::version();
  return bench::serve(argc, argv,
                      std::to_string(version.major) + "." + std::to_string(version.minor) + "." +
                          std::to_string(version.patch),
                      bench::make);
}
