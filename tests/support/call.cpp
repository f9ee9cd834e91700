#include "support/call.hpp"

#include <algorithm>

#include <gtest/gtest.h>

namespace rnnkit::test {
namespace {

template <class T>
Memory narrowed(const Values& values) {
  Memory memory(values.size() * sizeof(T));
  std::transform(values.begin(), values.end(), static_cast<T*>(memory.data()),
                 [](double value) { return static_cast<T>(value); });
  return memory;
}

template <class T>
bool holds(const Memory& memory, const Values& values) {
  return std::equal(values.begin(), values.end(), static_cast<const T*>(memory.data()),
                    [](double value, T held) { return static_cast<T>(value) == held; });
}

Pass pass_of(Entry entry) {
  switch (entry) {
    case Entry::kInference: return Pass::kInference;
    case Entry::kTraining: return Pass::kForwardTraining;
    case Entry::kBackward: return Pass::kBackward;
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
      for (int count = 0; count < options.backward_calls; ++count) call.run(Entry::kBackward);
  }
  return call.results();
}

}  // namespace

template <class T>
Status invoke(Entry entry, const Arguments<T>& arguments) {
  const auto& [config, batch, params, inputs, outputs, output_grads, input_grads, param_grads,
               runtime, workspace, reserve, prepacked] = arguments;
  switch (entry) {
    case Entry::kInference:
      return forward_inference<T>(config, batch, params, inputs, outputs, workspace, runtime);
    case Entry::kPrepack: return prepack<T>(config, params, prepacked);
    case Entry::kPrepacked:
      return forward_prepacked<T>(config, batch, prepacked, inputs, outputs, workspace, runtime);
    case Entry::kTraining:
      return forward_training<T>(config, batch, params, inputs, outputs, reserve, workspace,
                                 runtime);
    default:
      return backward<T>(config, batch, params, inputs.x, output_grads, input_grads, param_grads,
                         reserve, workspace, runtime);
  }
}

template <class T>
Call<T>::Call(const Example& example, const Options& options)
    : example_(example), options_(options) {
  for (const Input input : kInputs) inputs_[input] = narrowed<T>(example.data[input]);
  for (const Output output : kOutputs) {
    if (!options.passes(output)) continue;
    const Values* initial = initial_contents(example, options, output);
    outputs_[output] = initial != nullptr ? narrowed<T>(*initial)
                                          : Memory(example.problem.size(output) * sizeof(T));
  }
}

template <class T>
T* Call<T>::data(Input input) {
  for (const Output output : kOutputs) {
    if (options_.overwrites(output) == input) return data(output);
  }
  return static_cast<T*>(inputs_[input].data());
}

template <class T>
void Call<T>::make_buffers(Entry entry) {
  const Config& config = example_.problem.config;
  const Batch batch = options_.sized_for.value_or(example_.problem.batch);
  const auto fill = [this](Memory& buffer, Entry maker) {
    if (buffer.size() == 0) run(maker);
    if (options_.relocate) buffer.relocate();
  };
  switch (entry) {
    case Entry::kInference: break;
    case Entry::kPrepack: prepacked_ = Memory(prepacked_bytes<T>(config)); break;
    case Entry::kPrepacked: fill(prepacked_, Entry::kPrepack); break;
    case Entry::kTraining: reserve_ = Memory(reserve_bytes<T>(config, batch)); break;
    case Entry::kBackward: fill(reserve_, Entry::kTraining); break;
  }
  workspace_ = Memory(workspace_bytes<T>(config, batch, pass_of(entry)));
}

template <class T>
Arguments<T> Call<T>::prepare(Entry entry) {
  make_buffers(entry);
  const Case& problem = example_.problem;
  const auto& requests = options_.requests;
  Arguments<T> arguments{problem.config, problem.batch, {data(kParams), problem.size(kParams)}};
  arguments.inputs = {data(kX), data(kHx), data(kCx)};
  arguments.outputs = {data(kY), data(kHy), data(kCy)};
  arguments.output_grads = {data(kDy), data(kDhy), data(kDcy)};
  arguments.input_grads = {
      {data(kDx), requests[kDx]}, {data(kDhx), requests[kDhx]}, {data(kDcx), requests[kDcx]}};
  arguments.param_grads = {data(kDparams), problem.size(kDparams), requests[kDparams]};
  arguments.runtime = options_.runtime;
  arguments.runtime.isa = options_.target.isa;
  arguments.workspace = {workspace_.data(), workspace_.size()};
  arguments.reserve = {reserve_.data(), reserve_.size()};
  arguments.prepacked = {prepacked_.data(), prepacked_.size()};
  return arguments;
}

template <class T>
void Call<T>::run(Entry entry) {
  SCOPED_TRACE(testing::Message() << example_.problem << ", " << options_);
  const Arguments<T> arguments = prepare(entry);
  const bool only_reads = entry == Entry::kBackward || entry == Entry::kPrepacked;
  const Memory& stamped = entry == Entry::kBackward ? reserve_ : prepacked_;
  const std::vector<unsigned char> before = stamped.contents();
  const Status status = invoke(entry, arguments);
  EXPECT_TRUE(status.ok()) << status.message();
  if (only_reads) {
    EXPECT_TRUE(stamped.contents() == before) << "a read-only buffer was written";
  }
  expect_no_stray_writes();
}

template <class T>
void Call<T>::expect_no_stray_writes() const {
  for (const Input input : kInputs) {
    EXPECT_TRUE(inputs_[input].margins_intact() && holds<T>(inputs_[input], example_.data[input]))
        << name(input) << " was written";
  }
  for (const Output output : kOutputs) {
    EXPECT_TRUE(outputs_[output].margins_intact()) << name(output) << " was overrun";
  }
  EXPECT_TRUE(workspace_.margins_intact());
  EXPECT_TRUE(reserve_.margins_intact());
  EXPECT_TRUE(prepacked_.margins_intact());
}

template <class T>
Results Call<T>::results() const {
  Results results;
  for (const Output output : kOutputs) {
    const auto* first = static_cast<const T*>(outputs_[output].data());
    results[output].assign(first, first + outputs_[output].size() / sizeof(T));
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
  for (const Memory& output : outputs_) append(output);
  for (const Memory* buffer : {&workspace_, &reserve_, &prepacked_}) append(*buffer);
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
