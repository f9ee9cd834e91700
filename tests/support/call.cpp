#include "support/call.hpp"

#include <algorithm>
#include <utility>

#include <gtest/gtest.h>

#include "support/dice.hpp"

namespace rnnkit::test {
namespace {

Pass pass_of(Entry entry) {
  switch (entry) {
    case Entry::kInference: return Pass::kInference;
    case Entry::kTraining: return Pass::kForwardTraining;
    case Entry::kBackward: return Pass::kBackward;
    case Entry::kBackwardData: return Pass::kBackwardData;
    case Entry::kBackwardWeights: return Pass::kBackwardWeights;
    default: return Pass::kPrepacked;
  }
}

template <class T>
Results run_as(const Example& example, const Options& options) {
  Call<T> call(example, options);
  switch (options.pass) {
    case Pass::kInference: call.run(Entry::kInference); break;
    case Pass::kPrepacked: call.run(Entry::kPrepacked); break;
    case Pass::kForwardTraining: call.run(Entry::kTraining); break;
    default:
      for (int count = 0; count < options.backward_calls; ++count) {
        call.run(options.split ? Entry::kBackwardData : Entry::kBackward);
        if (options.split) call.run(Entry::kBackwardWeights);
      }
  }
  return call.results();
}

}  // namespace

std::vector<Target> targets_under_test() {
#ifdef RNNKIT_EMULATE_AVX512
  constexpr std::array kCandidates{Isa::kAvx512};
#else
  constexpr std::array kCandidates = kIsas;
#endif
  std::vector<Target> targets;
  for (const Isa isa : kCandidates) {
    if (!supported(isa)) continue;
    for (const Scalar scalar : {Scalar::kFloat, Scalar::kDouble}) targets.push_back({isa, scalar});
  }
  return targets;
}

std::vector<Target> float_targets() {
  std::vector<Target> targets;
  for (const Target& target : targets_under_test()) {
    if (target.scalar == Scalar::kFloat) targets.push_back(target);
  }
  return targets;
}

template <class T>
Status invoke(Entry entry, const Arguments<T>& arguments) {
  const auto& [config, batch, params, inputs, outputs, output_grads, input_grads, param_grads,
               runtime, workspace, reserve, prepacked, deltas, precision] = arguments;
  switch (entry) {
    case Entry::kInference:
      return forward_inference<T>(config, batch, params, inputs, outputs, workspace, runtime);
    case Entry::kPrepack: return prepack<T>(config, params, prepacked, precision);
    case Entry::kPrepacked:
      return forward_prepacked<T>(config, batch, prepacked, inputs, outputs, workspace, runtime);
    case Entry::kTraining:
      return forward_training<T>(config, batch, params, inputs, outputs, reserve, workspace,
                                 runtime);
    case Entry::kBackwardData:
      return backward_data<T>(config, batch, params, inputs.x, output_grads, input_grads, reserve,
                              deltas, workspace, runtime);
    case Entry::kBackwardWeights:
      return backward_weights<T>(config, batch, inputs.x, param_grads, reserve, deltas, workspace,
                                 runtime);
    default:
      return backward<T>(config, batch, params, inputs.x, output_grads, input_grads, param_grads,
                         reserve, workspace, runtime);
  }
}

template <class T>
void Call<T>::Stored::allocate(Placement where, Guard guard) {
  placement = std::move(where);
  memory = Memory(static_cast<std::size_t>(placement.size) * sizeof(T), guard);
}

template <class T>
void Call<T>::Stored::store(const Run& run, const Values& values) {
  const auto first = values.begin() + run.canonical;
  std::transform(first, first + run.count, at(run.stored),
                 [](double value) { return static_cast<T>(value); });
}

template <class T>
Sequence<T> Call<T>::Stored::sequence() {
  if (!placement.strided) return origin();
  return {origin(), placement.slab_stride, placement.batch_stride, placement.direction_stride};
}

template <class T>
State<T> Call<T>::Stored::state() {
  if (!placement.strided) return origin();
  return {origin(), placement.slab_stride, placement.batch_stride};
}

template <class T>
bool Call<T>::Stored::gaps_intact() const {
  std::vector<Run> runs = placement.runs;
  runs.push_back({0, placement.size, 0});
  std::sort(runs.begin(), runs.end(),
            [](const Run& a, const Run& b) { return a.stored < b.stored; });
  const auto bytes = [](Index count) { return static_cast<std::size_t>(count) * sizeof(T); };
  Index covered = 0;
  for (const Run& run : runs) {
    if (!memory.poisoned(bytes(covered), bytes(run.stored))) return false;
    covered = run.stored + run.count;
  }
  return memory.margins_intact();
}

template <class T>
Call<T>::Call(const Example& example, const Options& options)
    : example_(example),
      options_(options),
      resets_(stored_resets(example.problem)),
      config_(example.problem.config),
      batch_(example.problem.batch) {
  config_.precision = options.config_precision;
  if (!example.problem.lengths.empty()) batch_.lengths = example.problem.lengths.data();
  if (!resets_.empty()) batch_.resets = resets_.data();
  Dice dice(options.stride_seed);
  const auto next_seed = [&] {
    return options.stride_seed == 0 || dice.one_in(5) ? 0 : static_cast<unsigned>(dice.bits());
  };
  for (const Input input : kInputs) {
    store_input(input, input == kParams ? options.separate_params : next_seed());
  }
  for (const Output output : kOutputs) {
    store_output(output, output == kDparams ? !options.tensor_requests.empty() : next_seed());
  }
  point_at_tensors();
}

template <class T>
void Call<T>::store_input(Input input, unsigned seed) {
  if (example_.data[input].empty()) return;
  Stored& stored = inputs_[input];
  stored.allocate(place(example_.problem, input, seed), options_.guard);
  for (const Run& run : stored.placement.runs) {
    if (!run.is_padding) stored.store(run, example_.data[input]);
  }
}

template <class T>
void Call<T>::store_output(Output output, unsigned seed) {
  if (!options_.passes(output)) return;
  Stored& stored = outputs_[output];
  stored.allocate(place(example_.problem, counterpart(output), seed), options_.guard);
  const Values* initial = initial_contents(example_, options_, output);
  for (std::size_t index = 0; initial != nullptr && index < stored.placement.runs.size(); ++index) {
    if (output == kDparams && options_.tensor_request(index) == GradReq::kWrite) continue;
    stored.store(stored.placement.runs[index], *initial);
  }
}

template <class T>
void Call<T>::point_at_tensors() {
  const auto layer_directions = static_cast<std::size_t>(example_.problem.slabs(kHx));
  layers_.resize(layer_directions);
  layer_grads_.resize(layer_directions);
  std::size_t index = 0;
  const auto start = [&](Stored& stored) { return stored.at(stored.placement.runs[index].stored); };
  for (const Tensor& given : example_.problem.tensors()) {
    member(layers_[given.layer_direction], given.param) = start(inputs_[kParams]);
    if (options_.passes(kDparams)) {
      member(layer_grads_[given.layer_direction], given.param) = {start(outputs_[kDparams]),
                                                                  options_.tensor_request(index)};
    }
    ++index;
  }
}

template <class T>
typename Call<T>::Stored& Call<T>::tensor(Input input) {
  for (const Output output : kOutputs) {
    if (options_.overwrites(output) == input) return outputs_[output];
  }
  return inputs_[input];
}

template <class T>
Memory& Call<T>::filled_by(Entry maker) {
  return maker == Entry::kPrepack ? prepacked_ : maker == Entry::kTraining ? reserve_ : deltas_;
}

template <class T>
void Call<T>::make_buffers(Entry entry) {
  const Config& config = config_;
  const Batch batch = options_.sized_for.value_or(batch_);
  const auto fill = [this](Entry maker) {
    Memory& buffer = filled_by(maker);
    if (buffer.size() == 0) run(maker);
    if (options_.relocate) buffer.relocate();
  };
  switch (entry) {
    case Entry::kInference: break;
    case Entry::kPrepack:
      prepacked_ = Memory(prepacked_bytes<T>(config, options_.precision), options_.guard);
      break;
    case Entry::kPrepacked: fill(Entry::kPrepack); break;
    case Entry::kTraining:
      reserve_ = Memory(reserve_bytes<T>(config, batch), options_.guard);
      break;
    case Entry::kBackward: fill(Entry::kTraining); break;
    case Entry::kBackwardData:
      fill(Entry::kTraining);
      deltas_ = Memory(deltas_bytes<T>(config, batch), options_.guard);
      break;
    case Entry::kBackwardWeights: fill(Entry::kBackwardData); break;
  }
  workspace_ = Memory(workspace_bytes<T>(config, batch, pass_of(entry)), options_.guard);
}

template <class T>
Arguments<T> Call<T>::prepare(Entry entry) {
  make_buffers(entry);
  const Case& problem = example_.problem;
  const auto& requests = options_.requests;
  Arguments<T> arguments{config_, batch_, {data(kParams), problem.size(kParams)}};
  if (options_.separate_params) arguments.params = layers_;
  arguments.inputs = {tensor(kX).sequence(), tensor(kHx).state(), tensor(kCx).state()};
  arguments.outputs = {outputs_[kY].sequence(), outputs_[kHy].state(), outputs_[kCy].state()};
  arguments.output_grads = {tensor(kDy).sequence(), tensor(kDhy).state(), tensor(kDcy).state()};
  arguments.input_grads = {{outputs_[kDx].sequence(), requests[kDx]},
                           {outputs_[kDhx].state(), requests[kDhx]},
                           {outputs_[kDcx].state(), requests[kDcx]}};
  arguments.param_grads = {data(kDparams), problem.size(kDparams), requests[kDparams]};
  if (!options_.tensor_requests.empty()) {
    arguments.param_grads = {layer_grads_.data(), layer_grads_.size()};
  }
  arguments.runtime = options_.runtime;
  arguments.runtime.isa = options_.target.isa;
  arguments.workspace = {workspace_.data(), workspace_.size()};
  arguments.reserve = {reserve_.data(), reserve_.size()};
  arguments.prepacked = {prepacked_.data(), prepacked_.size()};
  arguments.deltas = {deltas_.data(), deltas_.size()};
  arguments.precision = options_.precision;
  return arguments;
}

template <class T>
void Call<T>::run(Entry entry) {
  SCOPED_TRACE(testing::Message() << example_.problem << ", " << options_);
  const Arguments<T> arguments = prepare(entry);
  const auto seal = [read = read_only_memory(entry)](bool read_only) {
    std::vector<std::size_t> checksums;
    for (Memory* memory : read) {
      memory->set_read_only(read_only);
      checksums.push_back(memory->checksum());
    }
    return checksums;
  };
  const std::vector<std::size_t> before = seal(true);
  const Status status = invoke(entry, arguments);
  EXPECT_TRUE(status.ok()) << status.message();
  EXPECT_EQ(seal(false), before) << "an input or a read-only buffer was written";
  expect_no_overruns();
}

template <class T>
std::vector<Memory*> Call<T>::read_only_memory(Entry entry) {
  std::vector<Memory*> read;
  read.reserve(kInputCount + 2);
  for (Stored& input : inputs_) read.push_back(&input.memory);
  if (entry == Entry::kPrepacked) read.push_back(&prepacked_);
  if (entry >= Entry::kBackward) read.push_back(&reserve_);
  if (entry == Entry::kBackwardWeights) read.push_back(&deltas_);
  return read;
}

template <class T>
void Call<T>::expect_no_overruns() const {
  for (const Output output : kOutputs) {
    EXPECT_TRUE(outputs_[output].gaps_intact()) << name(output) << " was overrun";
  }
  EXPECT_TRUE(workspace_.margins_intact());
  EXPECT_TRUE(reserve_.margins_intact());
  EXPECT_TRUE(prepacked_.margins_intact());
  EXPECT_TRUE(deltas_.margins_intact());
}

template <class T>
Results Call<T>::results() const {
  Results results;
  for (const Output output : kOutputs) {
    if (!options_.passes(output)) continue;
    results[output].resize(example_.problem.size(output));
    const auto* first = static_cast<const T*>(outputs_[output].memory.data());
    for (const Run& run : outputs_[output].placement.runs) {
      std::copy_n(first + run.stored, run.count, results[output].begin() + run.canonical);
    }
  }
  return results;
}

template <class T>
std::vector<unsigned char> Call<T>::writable_bytes() const {
  std::vector<unsigned char> bytes;
  const auto append = [&bytes](const Memory& memory) {
    const std::vector<unsigned char> contents = memory.contents();
    bytes.insert(bytes.end(), contents.begin(), contents.end());
  };
  for (const Stored& output : outputs_) append(output.memory);
  for (const Memory* buffer : {&workspace_, &reserve_, &prepacked_, &deltas_}) append(*buffer);
  return bytes;
}

Results run(const Example& example, const Options& options) {
  return options.target.scalar == Scalar::kFloat ? run_as<float>(example, options)
                                                 : run_as<double>(example, options);
}

template Status invoke(Entry, const Arguments<float>&);
template Status invoke(Entry, const Arguments<double>&);
template class Call<float>;
template class Call<double>;

}  // namespace rnnkit::test
