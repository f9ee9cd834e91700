// Null, short and otherwise bad arguments get a message, and nothing is written.
#include <cstddef>
#include <utility>

#include "c/support.hpp"

#ifdef RNNKIT_COUNTS_ALLOCATIONS
#include "support/allocations.hpp"
#endif

namespace rnnkit::test {
namespace {

using Values = std::vector<float>;

/// A valid call of each kind, on an LSTM with I = 3 and H = 4, for T = 5 and N = 2.
class Refusals : public CInterface {
 protected:
  void SetUp() override {
    std::size_t bytes = 0;
    ASSERT_TRUE(ok(rnnkit_reserve_bytes(config, &batch, &bytes, &error)));
    reserve.resize(bytes);
    ASSERT_TRUE(ok(rnnkit_prepacked_bytes(config, &bytes, &error)));
    packed.resize(bytes);
    ASSERT_TRUE(
        ok(rnnkit_workspace_bytes(config, &batch, RNNKIT_FORWARD_TRAINING, &bytes, &error)));
    workspace.resize(bytes);
    ASSERT_TRUE(ok(rnnkit_workspace_bytes(config, &batch, RNNKIT_BACKWARD, &bytes, &error)));
    back_workspace.resize(bytes);
    args.workspace = out(workspace);
    back.workspace = out(back_workspace);
    reserve_out = out(reserve);
    reserve_in = in(reserve);
    ASSERT_TRUE(ok(train()));
    ASSERT_TRUE(ok(go_back()));
    rnnkit_stream* opened = nullptr;
    ASSERT_TRUE(ok(rnnkit_stream_open(config, weights, nullptr, &opened, &error)));
    stream.reset(opened);
    for (Values* tensor : {&y, &hy, &dx, &dw, &dhx}) tensor->assign(tensor->size(), 7);
  }

  void TearDown() override {
    for (const Values* tensor : {&y, &hy, &dx, &dw, &dhx}) EXPECT_THAT(*tensor, testing::Each(7));
  }

  rnnkit_status train() {
    return rnnkit_forward_training(config, &batch, weights, &args, reserve_out, &runtime, &error);
  }
  rnnkit_status go_back() {
    return rnnkit_backward(config, &batch, weights, &back, reserve_in, &runtime, &error);
  }
  rnnkit_status process(Index steps, rnnkit_input from, rnnkit_output to) {
    return rnnkit_stream_process(stream.get(), steps, from, to, nullptr, 0, &error);
  }

  /// One value too few, and then a null pointer with a size.
  template <class Memory>
  void expect_short_and_null_refused(const char* name, Memory& memory, std::size_t value_bytes,
                                     rnnkit_status (Refusals::*call)()) {
    const Memory whole = memory;
    memory.bytes -= value_bytes;
    EXPECT_NE((this->*call)(), RNNKIT_OK) << name;
    EXPECT_THAT(error.message, testing::HasSubstr(name));
    memory = whole;
    memory.data = nullptr;
    EXPECT_TRUE(refused((this->*call)(), "is null")) << name;
    memory = whole;
  }

  const Values params = noise<float>(144, 1), x = noise<float>(30, 2), dy = noise<float>(40, 3);
  const Values hx = noise<float>(8, 4);
  const std::vector<std::int32_t> lengths = {5, 4};
  const std::vector<std::uint8_t> flags = std::vector<std::uint8_t>(10, 1);
  Values y = Values(40), hy = Values(8), dx = Values(30), dw = Values(144), dhx = Values(8);
  std::vector<std::byte> workspace, back_workspace, reserve, packed;
  const ModelHandle model = to_c({Cell::kLstm, 3, 4}, params);
  const rnnkit_config* const config = rnnkit_model_config(model.get());
  StreamHandle stream{nullptr, rnnkit_stream_free};
  rnnkit_input weights = in(params), reserve_in = {};
  rnnkit_output reserve_out = {};
  rnnkit_runtime runtime = sized<rnnkit_runtime>();
  rnnkit_batch batch = {sizeof batch, 5, 2, 0, in(lengths), in(flags), in(flags), 0,
                        nullptr,      0, 0, 0, 0,           {}};
  rnnkit_forward_args args = {sizeof args, in(x), out(y), {in(hx)}, {out(hy)}, {}};
  rnnkit_backward_args back = {sizeof back,
                               in(x),
                               in(dy),
                               {in(hx)},
                               {RNNKIT_WRITE, dx.data(), 120},
                               {RNNKIT_ADD_TO, dw.data(), 576},
                               {{RNNKIT_WRITE, dhx.data(), 32}},
                               {},
                               {}};

 public:
  static constexpr auto kTrain = &Refusals::train;
  static constexpr auto kGoBack = &Refusals::go_back;
};

TEST_F(Refusals, OfEveryShortOrNullTensorAndBuffer) {
  expect_short_and_null_refused("params", weights, 4, kTrain);
  expect_short_and_null_refused("lengths", batch.lengths, 4, kTrain);
  expect_short_and_null_refused("resets", batch.resets, 1, kTrain);
  expect_short_and_null_refused("mask", batch.mask, 1, kTrain);
  expect_short_and_null_refused("x", args.x, 4, kTrain);
  expect_short_and_null_refused("y", args.y, 4, kTrain);
  expect_short_and_null_refused("hx", args.initial_states[0], 4, kTrain);
  expect_short_and_null_refused("hy", args.final_states[0], 4, kTrain);
  expect_short_and_null_refused("workspace", args.workspace, 1, kTrain);
  expect_short_and_null_refused("reserve", reserve_out, 1, kTrain);
  expect_short_and_null_refused("x", back.x, 4, kGoBack);
  expect_short_and_null_refused("dy", back.dy, 4, kGoBack);
  expect_short_and_null_refused("dhy", back.final_state_grads[0], 4, kGoBack);
  expect_short_and_null_refused("dx", back.dx, 4, kGoBack);
  expect_short_and_null_refused("param_grads", back.param_grads, 4, kGoBack);
  expect_short_and_null_refused("dhx", back.initial_state_grads[0], 4, kGoBack);
  expect_short_and_null_refused("workspace", back.workspace, 1, kGoBack);
  expect_short_and_null_refused("reserve", reserve_in, 1, kGoBack);
  EXPECT_TRUE(refused(rnnkit_prepack(config, weights, {packed.data(), packed.size() - 1}, &error),
                      "prepacked has", RNNKIT_BUFFER_TOO_SMALL));
  EXPECT_TRUE(refused(rnnkit_forward_prepacked(config, &batch, in(packed), &args, nullptr, &error),
                      "not filled by prepack", RNNKIT_MISMATCH));
}

TEST_F(Refusals, OfEveryNullPointer) {
  std::size_t bytes = 0;
  Index count = 0;
  rnnkit_block block;
  rnnkit_config* other = nullptr;
  rnnkit_model* loaded = nullptr;
  rnnkit_stream* opened = nullptr;
  rnnkit_shapes shapes = sized<rnnkit_shapes>();
  rnnkit_error* const e = &error;
  const auto expect = [&](const char* name, rnnkit_status status) {
    EXPECT_TRUE(refused(status, name + std::string(" is null")));
  };
  expect("cell", rnnkit_config_create(RNNKIT_FLOAT, nullptr, 1, 1, &other, e));
  expect("config", rnnkit_config_create(RNNKIT_FLOAT, "gru", 1, 1, nullptr, e));
  expect("config", rnnkit_config_copy(nullptr, &other, e));
  expect("copy", rnnkit_config_copy(config, nullptr, e));
  expect("config", rnnkit_config_set_int(nullptr, "num_layers", 1, e));
  rnnkit_config* changed = nullptr;
  ASSERT_TRUE(ok(rnnkit_config_copy(config, &changed, e)));
  expect("field", rnnkit_config_set_double(changed, nullptr, 1, e));
  expect("bias", rnnkit_config_set_string(changed, "bias", nullptr, e));
  expect("config", rnnkit_config_get_int(nullptr, "num_layers", &count, e));
  expect("value", rnnkit_config_get_double(config, "gate_clip", nullptr, e));
  expect("value", rnnkit_config_get_string(config, "cell", nullptr, e));
  expect("kind", rnnkit_config_set_activation(changed, 0, 0, nullptr, 0, 0, e));
  rnnkit_config_free(changed);
  expect("config", rnnkit_get_shapes(nullptr, &shapes, e));
  expect("shapes", rnnkit_get_shapes(config, nullptr, e));
  expect("name", rnnkit_find_param(config, 0, 0, nullptr, &block, e));
  expect("block", rnnkit_find_param(config, 0, 0, "w_ih", nullptr, e));
  expect("config", rnnkit_init_params(nullptr, out(dw), 0, e));
  expect("path", rnnkit_model_load(nullptr, RNNKIT_FLOAT, nullptr, &loaded, e));
  expect("model", rnnkit_model_load("a", RNNKIT_FLOAT, nullptr, nullptr, e));
  expect("name", rnnkit_load_tensor("a", nullptr, RNNKIT_FLOAT, {}, &count, e));
  expect("count", rnnkit_load_tensor("a", "b", RNNKIT_FLOAT, {}, nullptr, e));
  expect("path", rnnkit_save_model(nullptr, nullptr, config, weights, e));
  expect("params", rnnkit_save_model("a", nullptr, config, {}, e));
  expect("config", rnnkit_workspace_bytes(nullptr, &batch, 0, &bytes, e));
  expect("batch", rnnkit_reserve_bytes(config, nullptr, &bytes, e));
  expect("bytes", rnnkit_workspace_bytes(config, &batch, 0, nullptr, e));
  expect("bytes", rnnkit_reserve_bytes(config, &batch, nullptr, e));
  expect("bytes", rnnkit_prepacked_bytes(config, nullptr, e));
  expect("config", rnnkit_prepack(nullptr, weights, out(packed), e));
  expect("args", rnnkit_forward_inference(config, &batch, weights, nullptr, nullptr, e));
  expect("args", rnnkit_backward(config, &batch, weights, nullptr, reserve_in, nullptr, e));
  expect("config", rnnkit_stream_open(nullptr, weights, nullptr, &opened, e));
  expect("stream", rnnkit_stream_open(config, weights, nullptr, nullptr, e));
  expect("stream", rnnkit_stream_copy(nullptr, &opened, e));
  expect("copy", rnnkit_stream_copy(stream.get(), nullptr, e));
  expect("stream", rnnkit_stream_process(nullptr, 1, in(x), out(y), nullptr, 0, e));
  expect("x", process(1, {}, out(y)));
  expect("stream", rnnkit_stream_reset(nullptr, 0, e));
  expect("values", rnnkit_stream_get_state(stream.get(), 0, 0, 0, {}, e));
  expect("values", rnnkit_stream_set_state(stream.get(), 0, 0, 0, {}, e));
  EXPECT_TRUE(!other && !loaded && !opened && bytes == 0);
  EXPECT_TRUE(!rnnkit_model_config(nullptr) && !rnnkit_model_params(nullptr).data);
  rnnkit_config_free(nullptr);
  rnnkit_model_free(nullptr);
  rnnkit_stream_free(nullptr);
}

TEST_F(Refusals, OfBadValues) {
  const auto expect = [&](auto& member, auto value, auto call, const char* message, int code) {
    const auto before = std::exchange(member, value);
    EXPECT_TRUE(refused((this->*call)(), message, code));
    member = before;
  };
  constexpr int kInvalid = RNNKIT_INVALID_ARGUMENT;
  expect(batch.layout, 3, kTrain, "layout has the unknown value 3", kInvalid);
  expect(batch.seq_length, INT64_MAX, kTrain, "seq_length", RNNKIT_OVERFLOW);
  expect(batch.batch_size, -1, kTrain, "batch_size is -1", kInvalid);
  expect(batch.dropout_rate, 0.5, kTrain, "dropout.seed is not set", kInvalid);
  expect(batch.side_inputs[0], in(x), kTrain, "side_inputs[0] is given, but the cell has 0",
         kInvalid);
  expect(args.initial_states[2], in(hx), kTrain, "initial_states[2] is given", kInvalid);
  expect(args.x.data, &flags[1], kTrain, "x is not aligned to 4 bytes", kInvalid);
  expect(args.x.bytes, std::size_t{121}, kTrain, "121 bytes, but a value takes 4", kInvalid);
  expect(args.x.bytes, SIZE_MAX, kTrain, "overflow the address space", RNNKIT_OVERFLOW);
  expect(args.x.data, y.data() + 1, kTrain, "y overlaps x", kInvalid);
  expect(back.dx.request, 2, kGoBack, "dx has a request that is not", kInvalid);
  expect(runtime.threads, 2, kTrain, "runtime.run is null", kInvalid);
  expect(runtime.isa, "sse", kTrain, "runtime.isa is 'sse'", kInvalid);
  std::size_t bytes = 0;
  for (const int pass : {-1, 4})
    EXPECT_TRUE(refused(rnnkit_workspace_bytes(config, &batch, pass, &bytes, &error), "pass has"));
}

TEST_F(Refusals, OfAStream) {
  EXPECT_TRUE(refused(process(11, in(x), {}), "x has 120 bytes, but needs 132"));
  EXPECT_TRUE(refused(process(3, in(x), out(hy)), "y has 32 bytes, but needs 48"));
  EXPECT_TRUE(refused(process(-1, in(x), out(y)), "steps is -1"));
  EXPECT_TRUE(refused(process(INT64_MAX, in(x), out(y)), "steps is", RNNKIT_OVERFLOW));
  EXPECT_TRUE(refused(process(2, in(y), out(y)), "y overlaps x"));
  EXPECT_TRUE(refused(rnnkit_stream_process(stream.get(), 1, in(x), out(y), &weights, 1, &error),
                      "side_input_count is 1, but the cell has 0"));
  EXPECT_TRUE(
      refused(rnnkit_stream_reset(stream.get(), 1, &error), "sequence is 1, outside [0, 1)"));
  EXPECT_TRUE(
      refused(rnnkit_stream_get_state(stream.get(), 2, 0, 0, out(hy), &error), "no state 2"));
  EXPECT_TRUE(refused(rnnkit_stream_set_state(stream.get(), 1, 0, 0, {hx.data(), 12}, &error),
                      "values has 12 bytes, but needs 16"));
  Values h(4, 1);
  ASSERT_TRUE(ok(rnnkit_stream_get_state(stream.get(), 0, 0, 0, out(h), &error)));
  EXPECT_THAT(h, testing::Each(0));
}

TEST_F(Refusals, EndOnAWholeCharacter) {
  rnnkit_block block;
  for (std::string name : {"", "a"}) {
    while (name.size() < 300) name += "é";
    EXPECT_NE(rnnkit_find_param(config, 0, 0, name.c_str(), &block, &error), RNNKIT_OK);
    EXPECT_THAT(error.message, testing::EndsWith("é"));
  }
}

// No struct that may grow ends in padding.
#define ENDS_WITH(Struct, member) \
  static_assert(offsetof(Struct, member) + sizeof(Struct::member) == sizeof(Struct))
ENDS_WITH(rnnkit_shapes, side_input_is_per_sequence);
ENDS_WITH(rnnkit_load_options, ignore_extra_tensors);
ENDS_WITH(rnnkit_batch, side_inputs);
ENDS_WITH(rnnkit_runtime, isa);
ENDS_WITH(rnnkit_forward_args, workspace);
ENDS_WITH(rnnkit_backward_args, workspace);
ENDS_WITH(rnnkit_scan, conv);
ENDS_WITH(rnnkit_scan_forward_args, workspace);
ENDS_WITH(rnnkit_scan_backward_args, workspace);
ENDS_WITH(rnnkit_stream_options, fast_activations);

TEST_F(Refusals, OfAStructOfAnotherSize) {
  struct {
    rnnkit_batch known;
    std::int64_t added;
  } later = {batch, 0};
  later.known.struct_size = sizeof later;
  std::size_t bytes = 0;
  EXPECT_TRUE(ok(rnnkit_reserve_bytes(config, &later.known, &bytes, &error)));
  EXPECT_EQ(bytes, reserve.size());
  later.added = 1;
  EXPECT_TRUE(refused(rnnkit_reserve_bytes(config, &later.known, &bytes, &error),
                      "batch sets a member that this release", RNNKIT_UNSUPPORTED));
  args.struct_size = 0;
  EXPECT_TRUE(refused(train(), "args.struct_size is 0"));
}

#ifdef RNNKIT_COUNTS_ALLOCATIONS
TEST_F(Refusals, AreAllThatAllocatesInACall) {
  const long before = allocations();
  EXPECT_EQ(train() | go_back() | process(5, in(x), out(y)), RNNKIT_OK);
  EXPECT_EQ(rnnkit_stream_get_state(stream.get(), 0, 0, 0, out(hy), &error), RNNKIT_OK);
  EXPECT_EQ(allocations(), before);
  for (Values* tensor : {&y, &hy, &dx, &dw, &dhx}) tensor->assign(tensor->size(), 7);
}
#endif

}  // namespace
}  // namespace rnnkit::test
