#include "support/call.hpp"

#include <algorithm>
#include <utility>

#include <gtest/gtest.h>

#include "support/dice.hpp"
#include "support/invoke.hpp"

namespace rnnkit::test {
namespace {

Memory holding(const std::vector<std::uint8_t>& flags, Guard guard) {
  Memory memory(flags.size(), guard);
  std::copy(flags.begin(), flags.end(), static_cast<std::uint8_t*>(memory.data()));
  return memory;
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
void Call<T>::Stored::allocate(Placement where, const Options& options) {
  placement = std::move(where);
  memory = Memory(static_cast<std::size_t>(placement.size) * sizeof(T), options.guard);
  is_sized = options.sized_views;
}

template <class T>
void Call<T>::Stored::store(const Run& run, const Values& values) {
  const auto first = values.begin() + run.canonical;
  std::transform(first, first + run.count, at(run.stored),
                 [](double value) { return static_cast<T>(value); });
}

template <class T>
Sequence<T> Call<T>::Stored::sequence() {
  if (placement.strided)
    return {origin(), placement.slab_stride, placement.batch_stride, placement.direction_stride};
  Sequence<T> dense = origin();
  if (is_sized) dense.size = span().count;
  return dense;
}

template <class T>
State<T> Call<T>::Stored::state() {
  if (placement.strided) return {origin(), placement.slab_stride, placement.batch_stride};
  State<T> dense = origin();
  if (is_sized) dense.size = span().count;
  return dense;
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
      resets_(holding(stored_flags(example.problem, example.problem.resets, true), options.guard)),
      mask_(holding(stored_flags(example.problem, example.problem.mask, false), options.guard)),
      config_(example.problem.config),
      batch_(example.problem.batch) {
  config_.precision = options.config_precision;
  if (!example.problem.lengths.empty()) batch_.lengths = example.problem.lengths.data();
  batch_.resets = static_cast<std::uint8_t*>(resets_.data());
  batch_.mask = static_cast<std::uint8_t*>(mask_.data());
  Dice dice(options.stride_seed);
  const auto next_seed = [&] {
    return options.stride_seed == 0 || dice.one_in(5) ? 0 : static_cast<unsigned>(dice.bits());
  };
  for (const Input input : example.problem.inputs()) {
    store_input(input, input == kParams ? options.separate_params : next_seed());
  }
  for (const Output output : example.problem.outputs()) {
    store_output(output, output == kDparams ? !options.tensor_requests.empty() : next_seed());
  }
  point_at_tensors();
  list_further_tensors();
}

template <class T>
void Call<T>::store_input(Input input, unsigned seed) {
  if (example_.data[input].empty()) return;
  Stored& stored = inputs_[input];
  stored.allocate(place(example_.problem, input, seed), options_);
  for (const Run& run : stored.placement.runs) {
    if (!run.is_padding) stored.store(run, example_.data[input]);
  }
}

template <class T>
void Call<T>::store_output(Output output, unsigned seed) {
  if (!options_.passes(output)) return;
  Stored& stored = outputs_[output];
  stored.allocate(place(example_.problem, counterpart(output), seed), options_);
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
    tensors_.push_back(start(inputs_[kParams]));
    member(layers_[given.layer_direction], given.param) = start(inputs_[kParams]);
    if (options_.passes(kDparams)) {
      member(layer_grads_[given.layer_direction], given.param) =
          tensor_grads_.emplace_back(start(outputs_[kDparams]), options_.tensor_request(index));
    }
    ++index;
  }
}

template <class T>
void Call<T>::list_further_tensors() {
  const Case& problem = example_.problem;
  for (std::size_t state = 2; state < problem.state_count(); ++state) {
    const Output gradient = nth(kDhx, state);
    first_states_.push_back(inputs_[nth(kHx, state)].state());
    last_states_.push_back(outputs_[nth(kHy, state)].state());
    last_state_grads_.push_back(inputs_[nth(kDhy, state)].state());
    first_state_grads_.emplace_back(outputs_[gradient].state(), options_.requests[gradient]);
  }
  for (std::size_t side = 0; side < problem.side_inputs.size(); ++side) {
    const Output gradient = counterpart(nth(kSide, side));
    Span<const T> rows = inputs_[nth(kSide, side)].span();
    if (options_.side_rows == SideRows::kShared) rows.count /= layers_.size();
    sides_.push_back(options_.side_rows == SideRows::kEmpty ? SideInput{}
                                                            : SideInput(rows.data, rows.count));
    side_grads_.emplace_back(outputs_[gradient].span(), options_.requests[gradient]);
  }
  batch_.side_inputs = sides_;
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
  const std::size_t count = example_.problem.size(kParams);
  const auto& requests = options_.requests;
  Arguments<T> arguments{config_, batch_, {data(kParams), count}};
  const bool is_custom = config_.cell == Cell::kCustom;
  if (options_.separate_params)
    arguments.params = is_custom ? Params<T>(tensors_) : Params<T>(layers_);
  arguments.inputs = {tensor(kX).sequence(), tensor(kHx).state(), tensor(kCx).state(),
                      first_states_};
  arguments.outputs = {outputs_[kY].sequence(), outputs_[kHy].state(), outputs_[kCy].state(),
                       last_states_};
  arguments.output_grads = {tensor(kDy).sequence(), tensor(kDhy).state(), tensor(kDcy).state(),
                            last_state_grads_};
  arguments.input_grads = {{outputs_[kDx].sequence(), requests[kDx]},
                           {outputs_[kDhx].state(), requests[kDhx]},
                           {outputs_[kDcx].state(), requests[kDcx]},
                           first_state_grads_,
                           side_grads_};
  arguments.param_grads = {data(kDparams), count, requests[kDparams]};
  if (!options_.tensor_requests.empty()) {
    arguments.param_grads = is_custom ? ParamGrads<T>(tensor_grads_.data(), tensor_grads_.size())
                                      : ParamGrads<T>(layer_grads_.data(), layer_grads_.size());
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
  Arguments<T> arguments = prepare(entry);
  Stored unread;  // backward_data needs an x, but none of its values.
  if (entry == Entry::kBackwardData) {
    unread.allocate(inputs_[kX].placement, options_);
    arguments.inputs.x = unread.sequence();
  }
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
  std::vector<Memory*> read{&resets_, &mask_};
  for (auto& [input, stored] : inputs_) read.push_back(&stored.memory);
  if (entry == Entry::kPrepacked) read.push_back(&prepacked_);
  if (entry >= Entry::kBackward) read.push_back(&reserve_);
  if (entry == Entry::kBackwardWeights) read.push_back(&deltas_);
  return read;
}

template <class T>
void Call<T>::expect_no_overruns() const {
  for (const auto& [output, stored] : outputs_) {
    EXPECT_TRUE(stored.gaps_intact()) << name(output) << " was overrun";
  }
  for (const Memory* buffer : {&workspace_, &reserve_, &prepacked_, &deltas_})
    EXPECT_TRUE(buffer->margins_intact());
}

template <class T>
Results Call<T>::results() const {
  Results results;
  for (const auto& [output, stored] : outputs_) {
    if (!options_.passes(output)) continue;
    results[output].resize(example_.problem.size(output));
    const auto* first = static_cast<const T*>(stored.memory.data());
    for (const Run& run : stored.placement.runs) {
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
  for (const auto& [output, stored] : outputs_) append(stored.memory);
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
