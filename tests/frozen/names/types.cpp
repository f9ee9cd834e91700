// Every type, enumerator, constant and macro of 1.0. Structs and enums may grow at the end, and
// limits and the version may rise.
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string>
#include <type_traits>
#include <vector>

#include <gtest/gtest.h>
#include <rnnkit/api.hpp>

#if RNNKIT_VERSION < 10000 || RNNKIT_VERSION_MAJOR < 1 || \
    RNNKIT_VERSION !=                                     \
        RNNKIT_VERSION_MAJOR * 10000 + RNNKIT_VERSION_MINOR * 100 + RNNKIT_VERSION_PATCH
#error "The version's macros disagree"
#endif

namespace rnnkit::frozen {
namespace {

template <class Enum>
constexpr bool count_from_zero(std::initializer_list<Enum> enumerators) {
  int next = 0;
  for (const Enum enumerator : enumerators) {
    if (static_cast<int>(enumerator) != next++) return false;
  }
  return true;
}

static_assert(count_from_zero({Cell::kUnset, Cell::kRnnRelu, Cell::kRnnTanh, Cell::kLstm,
                               Cell::kGru}));
static_assert(count_from_zero({Direction::kForward, Direction::kReverse,
                               Direction::kBidirectional}));
static_assert(count_from_zero({Bias::kNone, Bias::kInput, Bias::kBoth}));
static_assert(count_from_zero({ActivationKind::kDefault, ActivationKind::kSigmoid,
                               ActivationKind::kTanh, ActivationKind::kRelu,
                               ActivationKind::kAffine, ActivationKind::kLeakyRelu,
                               ActivationKind::kThresholdedRelu, ActivationKind::kScaledTanh,
                               ActivationKind::kHardSigmoid, ActivationKind::kElu,
                               ActivationKind::kSoftsign, ActivationKind::kSoftplus}));
static_assert(count_from_zero({Layout::kTimeMajor, Layout::kBatchMajor, Layout::kPacked}));
static_assert(count_from_zero({Pass::kInference, Pass::kPrepacked, Pass::kForwardTraining,
                               Pass::kBackward, Pass::kBackwardData, Pass::kBackwardWeights}));
static_assert(count_from_zero({Format::kPyTorch, Format::kCudnn, Format::kMxnet, Format::kOnnx,
                               Format::kKeras, Format::kOneDnn, Format::kMiopen}));
static_assert(count_from_zero({Param::kInputWeight, Param::kRecurrentWeight, Param::kInputBias,
                               Param::kRecurrentBias, Param::kProjection, Param::kPeephole}));
static_assert(count_from_zero({Gate::kAll, Gate::kInput, Gate::kForget, Gate::kCandidate,
                               Gate::kOutput, Gate::kReset, Gate::kUpdate}));
static_assert(count_from_zero({Precision::kFull, Precision::kFloat16, Precision::kBFloat16,
                               Precision::kInt8}));
static_assert(count_from_zero({Isa::kBest, Isa::kPortable, Isa::kAvx2, Isa::kAvx512}));
static_assert(count_from_zero({Code::kOk, Code::kInvalidArgument, Code::kUnsupported,
                               Code::kBufferTooSmall, Code::kMismatch, Code::kOverflow}));
static_assert(count_from_zero({GradReq::kNull, GradReq::kWrite}));
static_assert(static_cast<int>(GradReq::kAddTo) == 3);

static_assert(std::is_same_v<Index, std::int64_t>);
static_assert(kMaxFeatures >= 1 << 20 && kMaxLayers >= 1024);
static_assert(kMaxSeqLength >= INT32_MAX);
static_assert(kMaxBatchSize >= INT32_MAX);
static_assert(Status::kCapacity >= 160);
static_assert(TensorInfo::kNameCapacity >= 48 && TensorInfo::kMaxRank >= 5);

static_assert(std::is_same_v<Workspace, Buffer<WorkspaceKind>>);
static_assert(std::is_same_v<Reserve, Buffer<ReserveKind, void>>);
static_assert(std::is_same_v<Deltas, Buffer<DeltasKind>>);
static_assert(std::is_same_v<Prepacked, Buffer<PrepackedKind>>);
static_assert(!std::is_convertible_v<Reserve, Workspace>);
static_assert(!std::is_convertible_v<ConstReserve, Reserve>);
static_assert(!std::is_convertible_v<float*, Grad<float*>>);

constexpr double kNoClip = std::numeric_limits<double>::infinity();

TEST(FrozenTypes, ConfigDefaults) {
  const Config config;
  EXPECT_TRUE(config.cell == Cell::kUnset && config.input_size == 0 && config.hidden_size == 0);
  EXPECT_TRUE(config.num_layers == 1 && config.direction == Direction::kForward);
  EXPECT_TRUE(config.bias == Bias::kBoth && config.projection_size == 0);
  EXPECT_FALSE(config.peephole || config.coupled_gates || config.gru_reset_before);
  EXPECT_EQ(config.gate_clip, kNoClip);
  EXPECT_TRUE(config.cell_clip_min == -kNoClip && config.cell_clip_max == kNoClip);
  const Activation& last = config.activations[1][2];
  EXPECT_TRUE(last.kind == ActivationKind::kDefault);
  EXPECT_TRUE(std::isnan(last.alpha) && std::isnan(last.beta));
}

TEST(FrozenTypes, ConfigOrder) {
  const Activation affine{ActivationKind::kAffine, 8, 9};
  for (const int flag : {0, 1, 2}) {
    const Config config{
        Cell::kGru, 2, 3,  4, Direction::kReverse,   Bias::kNone, 5, flag == 0, flag == 1,
        flag == 2,  6, -7, 7, {{}, {{}, {}, affine}}};
    EXPECT_TRUE(config.cell == Cell::kGru && config.input_size == 2 && config.hidden_size == 3);
    EXPECT_TRUE(config.num_layers == 4 && config.direction == Direction::kReverse);
    EXPECT_TRUE(config.bias == Bias::kNone && config.projection_size == 5);
    EXPECT_EQ(config.peephole, flag == 0);
    EXPECT_EQ(config.coupled_gates, flag == 1);
    EXPECT_EQ(config.gru_reset_before, flag == 2);
    EXPECT_TRUE(config.gate_clip == 6 && config.cell_clip_min == -7 && config.cell_clip_max == 7);
    const Activation& last = config.activations[1][2];
    EXPECT_TRUE(last.kind == ActivationKind::kAffine && last.alpha == 8 && last.beta == 9);
  }
}

TEST(FrozenTypes, BatchAndDropout) {
  constexpr Dropout kOff;
  static_assert(kOff.rate == 0 && kOff.seed == 0);
  static_assert(kOff.first_sequence == 0 && kOff.first_step == 0);
  static_assert(Dropout(0.5, 1).first_sequence == 0 && Dropout(0.5, 1, 2).first_step == 0);

  const Batch unset;
  EXPECT_TRUE(unset.seq_length == -1 && unset.batch_size == -1);
  EXPECT_TRUE(unset.layout == Layout::kTimeMajor && !unset.lengths && !unset.resets);
  EXPECT_TRUE(unset.dropout.rate == 0 && unset.checkpoint_interval == 0);

  const std::int32_t length = 0;
  const std::uint8_t reset = 0;
  const Batch batch{1, 2, Layout::kPacked, &length, &reset, {0.5, UINT64_MAX, 4, 5}, 6};
  EXPECT_TRUE(batch.seq_length == 1 && batch.batch_size == 2 && batch.layout == Layout::kPacked);
  EXPECT_TRUE(batch.lengths == &length && batch.resets == &reset);
  EXPECT_TRUE(batch.dropout.rate == 0.5 && batch.dropout.seed == UINT64_MAX);
  EXPECT_TRUE(batch.dropout.first_sequence == 4 && batch.dropout.first_step == 5);
  EXPECT_EQ(batch.checkpoint_interval, 6);
}

template <class Writable, class ReadOnly = Writable>
void expect_buffer_forms() {
  std::vector<double> memory(3);
  const Writable none;
  EXPECT_TRUE(!none.data && none.bytes == 0);
  const Writable part{memory.data(), 5};
  EXPECT_TRUE(part.data == memory.data() && part.bytes == 5);
  const Writable whole = memory;
  const ReadOnly converted = whole;
  EXPECT_TRUE(converted.data == memory.data() && converted.bytes == 24);
}

TEST(FrozenTypes, Buffers) {
  expect_buffer_forms<Workspace>();
  expect_buffer_forms<Reserve, ConstReserve>();
  expect_buffer_forms<Deltas, ConstDeltas>();
  expect_buffer_forms<Prepacked, ConstPrepacked>();
  const std::array<char, 7> constant{};
  EXPECT_EQ(ConstPrepacked(constant).bytes, 7U);
}

TEST(FrozenTypes, Span) {
  std::vector<float> values(3);
  const Span<float> none;
  EXPECT_TRUE(!none.data && none.count == 0);
  const Span<float> part{values.data(), 2};
  EXPECT_TRUE(part.data == values.data() && part.count == 2);
  const Span<float> whole = values;
  const Span<const float> converted = whole;
  EXPECT_TRUE(converted.data == values.data() && converted.count == 3);
}

TEST(FrozenTypes, Status) {
  const Status fine;
  EXPECT_TRUE(fine.ok() && fine.code() == Code::kOk);
  EXPECT_STREQ(fine.message(), "");
  const Status failed{Code::kMismatch, "the caller's"};
  EXPECT_TRUE(!failed.ok() && failed.code() == Code::kMismatch);
  EXPECT_STREQ(failed.message(), "the caller's");
  const Status cut(Code::kOverflow, std::string(Status::kCapacity, 'a').c_str());
  EXPECT_EQ(cut.message(), std::string(Status::kCapacity - 1, 'a'));
}

TEST(FrozenTypes, Views) {
  float value = 0;
  EXPECT_TRUE(!Sequence<float>().data && !State<float>().data);

  const Sequence<float> dense = &value;
  EXPECT_TRUE(dense.data == &value && !dense.strided && !Sequence<const float>(dense).strided);
  EXPECT_TRUE(dense.step_stride == 0 && dense.batch_stride == 0 && dense.direction_stride == 0);
  EXPECT_EQ(Sequence<float>(&value, 1, 2).direction_stride, 0);
  const Sequence<const float> rows = Sequence<float>{&value, 1, 2, 3};
  EXPECT_TRUE(rows.data == &value && rows.strided);
  EXPECT_TRUE(rows.step_stride == 1 && rows.batch_stride == 2 && rows.direction_stride == 3);

  const State<float> plain = &value;
  EXPECT_TRUE(plain.data == &value && !plain.strided && !State<const float>(plain).strided);
  EXPECT_TRUE(plain.layer_stride == 0 && plain.batch_stride == 0);
  const State<const float> state = State<float>{&value, 1, 2};
  EXPECT_TRUE(state.data == &value && state.strided);
  EXPECT_TRUE(state.layer_stride == 1 && state.batch_stride == 2);
}

TEST(FrozenTypes, SetsOfViews) {
  float values[3] = {};
  float* const a = values;
  float* const b = values + 1;
  float* const c = values + 2;
  const Inputs<float> in{a, b, c};
  EXPECT_TRUE(in.x.data == a && in.hx.data == b && in.cx.data == c);
  const Outputs<float> out{a, b, c};
  EXPECT_TRUE(out.y.data == a && out.hy.data == b && out.cy.data == c);
  const OutputGrads<float> from{a, b, c};
  EXPECT_TRUE(from.dy.data == a && from.dhy.data == b && from.dcy.data == c);
  const InputGrads<float> to{{a, GradReq::kWrite}, {b, GradReq::kAddTo}, {c, GradReq::kNull}};
  EXPECT_TRUE(to.dx.data.data == a && to.dhx.data.data == b && to.dcx.data.data == c);
  EXPECT_TRUE(to.dx.req == GradReq::kWrite && to.dhx.req == GradReq::kAddTo);

  EXPECT_FALSE(Inputs<float>{}.x.data || Outputs<float>{}.hy.data || OutputGrads<float>{}.dcy.data);
  EXPECT_TRUE(InputGrads<float>{}.dx.req == GradReq::kNull);
  const Grad<float*> none;
  EXPECT_TRUE(!none.data && none.req == GradReq::kNull);
}

TEST(FrozenTypes, Params) {
  std::vector<float> values(6);
  float* const v = values.data();
  const LayerParams<float> layer{v, v + 1, v + 2, v + 3, v + 4, v + 5};
  const LayerParams<const float> fixed = layer;
  EXPECT_TRUE(fixed.w_ih == v && fixed.w_hh == v + 1 && fixed.b_ih == v + 2);
  EXPECT_TRUE(fixed.b_hh == v + 3 && fixed.w_hr == v + 4 && fixed.peephole == v + 5);
  EXPECT_FALSE(LayerParams<float>{}.w_ih || LayerParams<float>{}.peephole);

  for (const Params<float>& flat : {Params<float>(v, 6), Params<float>(values)}) {
    EXPECT_TRUE(!flat.is_separate() && flat.flat() == v && flat.count() == 6);
  }
  const std::vector<LayerParams<float>> layers{layer};
  const std::array<LayerParams<const float>, 1> fixed_layers{fixed};
  for (const Params<float>& sets : {Params<float>(&layer, 1), Params<float>(&fixed, 1),
                                    Params<float>(layers), Params<float>(fixed_layers)}) {
    EXPECT_TRUE(sets.is_separate() && !sets.flat() && sets.count() == 1);
    EXPECT_EQ(sets.separate(0).w_hr, v + 4);
  }
}

TEST(FrozenTypes, ParamGrads) {
  float v[6] = {};
  const auto at = [&](int index) { return Grad<float*>{v + index, GradReq::kWrite}; };
  const LayerGrads<float> layer{at(0), at(1), at(2), at(3), at(4), at(5)};
  EXPECT_TRUE(layer.w_ih.data == v && layer.w_hh.data == v + 1 && layer.b_ih.data == v + 2);
  EXPECT_TRUE(layer.b_hh.data == v + 3 && layer.w_hr.data == v + 4 && layer.peephole.data == v + 5);
  EXPECT_TRUE(LayerGrads<float>{}.w_ih.req == GradReq::kNull);

  const ParamGrads<float> none;
  EXPECT_TRUE(!none.is_separate() && none.count() == 0 && none.flat().req == GradReq::kNull);
  const ParamGrads<float> flat{v, 6, GradReq::kAddTo};
  EXPECT_TRUE(!flat.is_separate() && !flat.separate() && flat.count() == 6);
  EXPECT_TRUE(flat.flat().data == v && flat.flat().req == GradReq::kAddTo);
  const ParamGrads<float> sets{&layer, 1};
  EXPECT_TRUE(sets.is_separate() && sets.separate() == &layer && sets.count() == 1);
}

TEST(FrozenTypes, BlockAndTensorInfo) {
  const Block empty;
  EXPECT_TRUE(empty.offset == 0 && empty.rows == 0 && empty.cols == 0);
  const Block block{1, 2, 3};
  EXPECT_TRUE(block.offset == 1 && block.rows == 2 && block.cols == 3);

  const TensorInfo none;
  EXPECT_TRUE(none.name[0] == '\0' && none.rank == 0 && none.shape[4] == 0 && none.count == 0);
  const TensorInfo info{"W", 2, {3, 4}, 12};
  EXPECT_STREQ(info.name, "W");
  EXPECT_TRUE(info.rank == 2 && info.shape[0] == 3 && info.shape[1] == 4 && info.count == 12);
}

TEST(FrozenTypes, Runtime) {
  const Runtime usual;
  EXPECT_TRUE(!usual.executor && usual.max_threads == 0);
  EXPECT_TRUE(usual.isa == Isa::kBest && usual.grain == 0);
  const Runtime runtime{nullptr, 2, Isa::kPortable, 3};
  EXPECT_TRUE(runtime.max_threads == 2 && runtime.isa == Isa::kPortable && runtime.grain == 3);

  EXPECT_TRUE(supported(Isa::kBest) && supported(Isa::kPortable));
  EXPECT_TRUE(best_isa() != Isa::kBest && supported(best_isa()));
  EXPECT_TRUE(best_isa() != Isa::kPortable || !supported(Isa::kAvx2));
}

TEST(FrozenTypes, NamesOfEnumerators) {
  EXPECT_STREQ(name(Isa::kBest), "best");
  EXPECT_STREQ(name(Isa::kPortable), "portable");
  EXPECT_STREQ(name(Isa::kAvx2), "avx2");
  EXPECT_STREQ(name(Isa::kAvx512), "avx512");
  EXPECT_STREQ(name(Precision::kFull), "full");
  EXPECT_STREQ(name(Precision::kFloat16), "float16");
  EXPECT_STREQ(name(Precision::kBFloat16), "bfloat16");
  EXPECT_STREQ(name(Precision::kInt8), "int8");
}

}  // namespace
}  // namespace rnnkit::frozen
