// A buffer that one call fills is refused by any call that it was not filled for.
#include <cstring>
#include <string>
#include <vector>

#include "support/random_cases.hpp"
#include "support/refusals.hpp"

namespace rnnkit::test {
namespace {

/// One way in which a buffer gets from call to call.
struct Handover {
  const char* buffer;
  Entry maker;
  Entry user;
};

constexpr Handover kReserve{"reserve", Entry::kTraining, Entry::kBackward};
constexpr Handover kPrepacked{"prepacked", Entry::kPrepack, Entry::kPrepacked};
constexpr Handover kDeltas{"deltas", Entry::kBackwardData, Entry::kBackwardWeights};
constexpr std::array kHandovers{kPrepacked, kReserve, kDeltas,
                                Handover{"reserve", Entry::kTraining, Entry::kBackwardData},
                                Handover{"reserve", Entry::kTraining, Entry::kBackwardWeights}};

Case usual() { return make_case(Cell::kLstm, kShape); }

template <class T = float>
std::vector<unsigned char> filled(const Case& problem, Entry maker) {
  const Example example = make_example(problem, Scalar::kFloat);
  const Options options;
  Call<T> call(example, options);
  call.run(maker);
  return call.filled_by(maker).contents();
}

/// Offers the bytes, with room to spare, in place of the right buffer.
void expect_bytes_refused(std::vector<unsigned char> bytes, const Handover& handover,
                          const Case& problem = usual()) {
  constexpr std::size_t kRoom = std::size_t{1} << 16;
  bytes.resize(kRoom, bytes.back());
  const auto offer = [&](Args& args) {
    if (handover.maker == Entry::kTraining) args.reserve = bytes;
    if (handover.maker == Entry::kPrepack) args.prepacked = bytes;
    if (handover.maker == Entry::kBackwardData) args.deltas = bytes;
  };
  expect_refused({handover.user}, Code::kMismatch, handover.buffer, offer, problem);
}

/// Each case refuses the buffers of every other.
void expect_told_apart(const std::vector<Case>& cases, const std::vector<Handover>& handovers) {
  for (const Handover& handover : handovers) {
    for (const Case& other : cases) {
      const std::vector<unsigned char> bytes = filled(other, handover.maker);
      for (const Case& problem : cases) {
        if (&problem == &other) continue;
        SCOPED_TRACE(testing::Message() << "made for " << other << ", given to " << problem);
        expect_bytes_refused(bytes, handover, problem);
      }
    }
  }
}

TEST(BufferHeaders, RefuseABufferThatWasNeverFilled) {
  for (const Handover& handover : kHandovers) {
    expect_bytes_refused({0x00}, handover);
    expect_bytes_refused({0xFF}, handover);
  }
}

TEST(BufferHeaders, RefuseABufferOfAnotherScalar) {
  for (const Handover& handover : kHandovers) {
    expect_bytes_refused(filled<double>(usual(), handover.maker), handover);
  }
}

TEST(BufferHeaders, RefuseABufferOfAnotherKind) {
  for (const Handover& handover : kHandovers) {
    for (const Entry maker : {Entry::kPrepack, Entry::kTraining, Entry::kBackwardData}) {
      if (maker != handover.maker) expect_bytes_refused(filled(usual(), maker), handover);
    }
  }
}

TEST(BufferHeaders, RefuseABufferOfAnotherModel) {
  std::vector<Case> cases{usual()};
  for (const Config& config : {Config{Cell::kGru, 5, 7, 2},
                               {Cell::kLstm, 6, 7, 2},
                               {Cell::kLstm, 5, 8, 2},
                               {Cell::kLstm, 7, 5, 2},
                               {Cell::kLstm, 5, 7, 3},
                               {Cell::kLstm, 5, 7, 2, Direction::kReverse}}) {
    cases.push_back({config, usual().batch});
  }
  expect_told_apart(cases, {kHandovers.begin(), kHandovers.end()});
}

TEST(BufferHeaders, RefuseABufferOfOtherCellOptions) {
  for (const Cell cell : kCells) {
    std::vector<Case> cases = with_each_option(make_case(cell, kShape));
    cases.push_back(make_case(cell, kShape));
    expect_told_apart(cases, {kReserve, kPrepacked, kDeltas});
  }
}

TEST(BufferHeaders, RefuseABufferOfOtherActivations) {
  std::vector<Case> cases(6, make_case(Cell::kGru, {1, 1, 1, 1, 1, Direction::kBidirectional}));
  cases[1].config.activations[0][0] = {ActivationKind::kHardSigmoid};
  cases[2].config.activations[0][0] = {ActivationKind::kHardSigmoid, 0.25};
  cases[3].config.activations[0][0] = {ActivationKind::kHardSigmoid, kNan, 0.25};
  cases[4].config.activations[0][1] = {ActivationKind::kHardSigmoid};
  cases[5].config.activations[1][0] = {ActivationKind::kHardSigmoid};
  expect_told_apart(cases, {kReserve, kPrepacked, kDeltas});
}

TEST(BufferHeaders, RefuseABufferOfAnotherBatch) {
  using Flags = std::vector<std::uint8_t>;
  const Case plain = usual();
  std::vector<Case> cases;
  for (const Batch& batch : {plain.batch, Batch{4, 2}, {3, 1}, {2, 3}})
    cases.push_back({plain.config, batch});
  for (const Dropout& dropout :
       {Dropout{0.5, 1}, {0.25, 1}, {0.5, 2}, {0.5, 1, 1, 0}, {0.5, 1, 0, 1}}) {
    cases.emplace_back(plain).batch.dropout = dropout;
  }
  for (const auto& [first, second] : {std::pair{3, 2}, {2, 3}, {2, 2}, {0, 3}}) {
    cases.emplace_back(plain).lengths = {first, second};
  }
  for (const Layout layout : kLayouts) {
    for (const Flags& resets : {Flags{0, 0, 1, 0, 0, 0}, {0, 0, 0, 1, 0, 0}, {0, 0, 0, 0, 1, 0}}) {
      cases.emplace_back(plain).resets = resets;
      cases.back().batch.layout = layout;
    }
  }
  expect_told_apart(cases, {kReserve, kDeltas});
}

TEST(BufferHeaders, NameTheFieldThatDiffers) {
  Case plain = usual();
  plain.batch.dropout = {0.5, 1};
  const auto expect = [](const std::vector<unsigned char>& bytes, const Case& problem,
                         const std::string& field) {
    const std::string cause = "reserve was made for another " + field;
    expect_bytes_refused(bytes, {cause.c_str(), kReserve.maker, kReserve.user}, problem);
  };
  const auto differ = [&](const char* field, void (*change)(Case&)) {
    Case other = plain;
    change(other);
    expect(filled(other, kReserve.maker), plain, field);
  };
#define DIFFER(field, value) differ(#field, [](Case& other) { other.field = value; })
  DIFFER(config.cell, Cell::kGru);
  DIFFER(config.input_size, 6);
  DIFFER(config.hidden_size, 6);
  DIFFER(config.num_layers, 3);
  DIFFER(config.direction, Direction::kReverse);
  DIFFER(config.bias, Bias::kNone);
  DIFFER(config.projection_size, 3);
  DIFFER(config.peephole, true);
  DIFFER(config.coupled_gates, true);
  DIFFER(config.gate_clip, 2);
  DIFFER(config.cell_clip_min, -2);
  DIFFER(config.cell_clip_max, 2);
  DIFFER(batch.seq_length, 4);
  DIFFER(batch.batch_size, 3);
  DIFFER(batch.layout, Layout::kBatchMajor);
  DIFFER(batch.dropout.rate, 0.25);
  DIFFER(batch.dropout.seed, 2);
  DIFFER(batch.dropout.first_sequence, 1);
  DIFFER(batch.dropout.first_step, 1);
  DIFFER(batch.checkpoint_interval, 1);
  DIFFER(batch.max_rows, 6);
  differ("config.activations",
         [](Case& other) { other.config.activations[0][0] = {ActivationKind::kElu}; });
  differ("batch.lengths", [](Case& other) { other.lengths = {3, 2}; });
  differ("batch.resets", [](Case& other) { other.resets = {0, 0, 1, 0, 0, 0}; });
  expect(filled<double>(plain, kReserve.maker), plain, "scalar type");
  plain.config.cell = Cell::kGru;
  DIFFER(config.gru_reset_before, true);
#undef DIFFER
}

TEST(BufferHeaders, RefuseAReserveOfAnotherCheckpointInterval) {
  std::vector<Case> cases;
  for (const Index interval : {0, 1, 2, 3, 4}) {
    cases.push_back(make_case(Cell::kRnnTanh, {3, 256, 1, 1}));
    cases.back().batch.checkpoint_interval = interval;
  }
  expect_told_apart(cases, {kReserve});
}

}  // namespace
}  // namespace rnnkit::test
