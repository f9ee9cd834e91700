// oneDNN in the comparison, through its C++ API.
//
// Primitives, scratchpads and aligned tensors are made outside the clock, and oneDNN chooses the
// layouts of the weights. For inference they are reordered once. For training they are kept in the
// layout of their gradients, where an optimiser would update them, so that a step pays only for
// the reorders that it cannot avoid, and for clearing the gradients, which oneDNN adds to.
#include <omp.h>
#include <dnnl.hpp>

#include <algorithm>
#include <cstddef>
#include <cstring>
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

memory::desc describe(const memory::dims& dims, Tag tag) {
  return {dims, memory::data_type::f32, tag};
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

void fill(const memory& tensor, const float* values) {
  std::memcpy(tensor.get_data_handle(), values, tensor.get_desc().get_size());
}

void copy_out(const memory& tensor, float* values) {
  std::memcpy(values, tensor.get_data_handle(), tensor.get_desc().get_size());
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
  OnednnWorkload(const Problem& problem, Results& results)
      : problem_(problem), results_(results), shape_(problem.shape) {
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

  RnnDescs describe_group(Index layer) const {
    const Index steps = shape_.batch.seq_length;
    const Index sequences = shape_.batch.batch_size;
    const Index directions = shape_.directions();
    const Index units = shape_.config.hidden_size;
    const Index inputs = layer == 0 ? shape_.config.input_size : directions * units;
    const Index gates = onednn_gates(shape_.config.cell);
    return {
        describe({steps, sequences, inputs}, Tag::tnc),
        describe({depth_, directions, sequences, units}, Tag::ldnc),
        describe({depth_, directions, inputs, gates, units}, Tag::any),
        describe({depth_, directions, units, gates, units}, Tag::any),
        describe({depth_, directions, onednn_bias_blocks(shape_.config.cell), units}, Tag::ldgo),
        describe({steps, sequences, directions * units}, Tag::tnc)};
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
    const RnnPrimitives primitives(engine_, shape_, describe_group(layer));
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
    OnednnParams params = to_onednn(shape_, layer, depth_, problem_.params);
    fill(arguments.at(DNNL_ARG_BIAS), params.bias.data());
    load_matrix(params.w_ih, arguments.at(DNNL_ARG_WEIGHTS_LAYER));
    load_matrix(params.w_hh, arguments.at(DNNL_ARG_WEIGHTS_ITER));

    groups_.push_back(shape_.training ? add_backward(primitives.backward(), arguments, params)
                                      : arguments);
    forward_.emplace_back(dnnl::primitive(forward), arguments);
  }

  /// Returns the arguments of the backward call, which include those of the forward one.
  Arguments add_backward(const dnnl::primitive_desc& backward, const Arguments& forward_arguments,
                         OnednnParams& params) {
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

    const auto add_matrix = [&](int name, int gradient_name, std::vector<float>& values) {
      const memory& gradient = arguments.at(gradient_name);
      memory kept = forward_arguments.at(name);
      if (kept.get_desc() != gradient.get_desc()) {
        kept = memory(gradient.get_desc(), engine_);
        load_matrix(values, kept);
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
    for (const auto& [name, values] : {std::pair{DNNL_ARG_DIFF_WEIGHTS_LAYER, &grads.w_ih},
                                       {DNNL_ARG_DIFF_WEIGHTS_ITER, &grads.w_hh}}) {
      reorder(group.at(name), plain_matrix(*values, group.at(name))).run(stream_);
    }
    stream_.wait();
    copy_out(group.at(DNNL_ARG_DIFF_BIAS), grads.bias.data());
    grads_from_onednn(shape_, layer, depth_, grads, results_.dparams);
  }

  static Call reorder(const memory& from, const memory& to) {
    return {dnnl::reorder(from, to), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}}};
  }

  memory plain_matrix(std::vector<float>& values, const memory& like) const {
    return {describe(like.get_desc().get_dims(), Tag::ldgoi), engine_, values.data()};
  }

  void load_matrix(std::vector<float>& values, const memory& matrix) {
    reorder(plain_matrix(values, matrix), matrix).run(stream_);
    stream_.wait();
  }

  const Problem& problem_;
  Results& results_;
  const Shape& shape_;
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
  return std::make_unique<OnednnWorkload>(problem, results);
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
