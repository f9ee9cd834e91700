// Saving a model: what comes back, and what becomes of the files that were there.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#ifndef _WIN32
#include <sys/resource.h>
#include <unistd.h>
#endif

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <locale>
#include <string>
#include <utility>
#include <vector>

#include "model_file.hpp"

namespace rnnkit {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(ModelFile, EveryOptionRoundTrips) {
  std::vector<Config> configs{unusual_lstm(),
                              {Cell::kRnnRelu, 1, 2, 3, Direction::kReverse, Bias::kNone},
                              {Cell::kRnnTanh, 1, 2},
                              {Cell::kLstm, 300, 40}};
  for (int kind = 0; kind <= static_cast<int>(ActivationKind::kSoftplus); ++kind) {
    Config& config = configs.emplace_back(gru);
    config.gru_reset_before = true;
    config.precision = static_cast<Precision>(kind % (static_cast<int>(Precision::kInt16) + 1));
    config.activations[0][1].kind = static_cast<ActivationKind>(kind);
    if (param_count(config) == 0) config.activations[0][1] = {ActivationKind{kind}, 2, 3};
  }
  configs.push_back({Cell::kGru, 3, 3, 2, Direction::kBidirectional});
  configs.back().sum_directions = true;
  for (const Index layers : {1, 2}) {
    configs.push_back({Cell::kLstm, 3, 3, layers, Direction::kBidirectional});
    configs.back().skip_input = true;
  }
  for (const Config& config : configs) {
    expect_round_trip<float>(config);
    expect_round_trip<double>(config);
  }
}

TEST_F(ModelFile, NumbersIgnoreTheLocale) {
  struct German : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  const std::locale before = std::locale::global({std::locale::classic(), new German});
  expect_round_trip<float>(unusual_lstm());
  std::locale::global(before);
  expect_config(unusual_lstm());
}

TEST_F(ModelFile, Version1StillOpens) {
  Config config;
  std::vector<double> flat;
  ASSERT_THAT(load_model(fixture, config, flat), Succeeds());
  EXPECT_EQ(members(config), members(unusual_lstm()));
  EXPECT_EQ(flat, counting<double>(config));
  FileTensor<float> head;
  ASSERT_THAT(load_tensor(fixture, "head", head), Succeeds());
  EXPECT_THAT(head.shape, ElementsAre(1, 2));
  EXPECT_THAT(head.values, ElementsAre(0.5, -2));
}

TEST_F(ModelFile, SavesWhatExportParamsGivesForPyTorch) {
  const Config config{Cell::kLstm, 2, 3, 2, Direction::kBidirectional, Bias::kBoth, 2};
  const std::vector<float> flat = counting(config);
  std::vector<LayerParams<const float>> layers(4);
  for (int i = 0; i < 4; ++i) layers.data()[i] = layer_params(config, flat.data(), i / 2, i % 2);
  ASSERT_THAT(save_model<float>(path, config, layers, {"rnn.", {{"none", {{0}, {}}}}}), Succeeds());

  std::vector<FileTensor<float>> tensors(format_tensor_count(config, Format::kPyTorch));
  std::vector<Span<const float>> spans;
  for (FileTensor<float>& tensor : tensors) {
    const std::string name = format_tensor(config, Format::kPyTorch, spans.size()).name;
    ASSERT_THAT(load_tensor(path, "rnn." + name, tensor), Succeeds());
    EXPECT_EQ(tensor.shape, torch_shapes(config).at(name));
    spans.emplace_back(tensor.values);
  }
  std::vector<float> imported(flat.size());
  ASSERT_THAT(import_params<float>(config, Format::kPyTorch, spans, imported), Succeeds());
  EXPECT_EQ(imported, flat);
}

TEST_F(ModelFile, AFailedSaveKeepsTheOldFile) {
  ASSERT_THAT(save_gru(path), Succeeds());
  const std::string before = contents(path);
  for (const auto& [options, cause] : std::vector<std::pair<SaveOptions<float>, std::string>>{
           {{"\xFF"}, "not UTF-8"},
           {{"parametrizations"}, "meaning of its own"},
           {{"", {{"a", {{2}, {1}}}}}, "a has 1 values, but the shape [2]"},
           {{"", {{"__metadata__", {{1}, {1}}}}}, "is taken"},
           {{"r", {{"r.weight_ih_l1", {{1}, {1}}}}}, "part of the recurrent module"}}) {
    EXPECT_THAT(save_gru(path, options).message(), HasSubstr(cause));
  }
  EXPECT_THAT(save_model<float>(path, gru, std::vector<float>(1)).message(), HasSubstr("count"));
  EXPECT_THAT(save_model<float>(path, {}, counting(gru)).message(), HasSubstr("cell is not set"));
  EXPECT_THAT(save_gru(folder).message(), HasSubstr("a directory"));
  EXPECT_THAT(save_gru(folder / "missing" / "model").message(), HasSubstr("No such file"));

#ifndef _WIN32
  // As on a full disk, which only the flush meets.
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{100, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const Status status = save_gru(path);
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(status.code(), Code::kIo);
  EXPECT_EQ(status.error_number(), EFBIG);
#endif
  EXPECT_EQ(contents(path), before);
  EXPECT_EQ(file_count(), 1);
}

TEST_F(ModelFile, SavingReplacesAFileInAFolderOfAnyName) {
  const fs::path inner = folder / fs::u8path("模型");
  fs::create_directory(inner);
  std::ofstream(inner / "model") << "old";
  std::ofstream(inner / ".rnnkit-0.tmp") << "another save";
  ASSERT_THAT(save_gru(path), Succeeds());
  ASSERT_THAT(save_gru(inner / "model"), Succeeds());
  EXPECT_EQ(contents(inner / "model"), contents(path));
  EXPECT_EQ(contents(inner / ".rnnkit-0.tmp"), "another save");
}

#ifndef _WIN32  // It has no such permissions, and MinGW's library makes no links.
TEST_F(ModelFile, SavingKeepsLinksPermissionsAndOtherSaves) {
  write("old");
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink(path.filename(), folder / "link");
  std::ofstream(folder / ".rnnkit-0.tmp") << "another save";
  ASSERT_THAT(save_gru(folder / "link"), Succeeds());
  expect_config(gru);
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(contents(folder / ".rnnkit-0.tmp"), "another save");
  EXPECT_EQ(file_count(), 3);
}

TEST_F(ModelFile, SavingFollowsLinksToAFileThatIsNotThereYet) {
  fs::create_directory(folder / "volume");
  fs::create_symlink("volume/second", folder / "first");
  fs::create_symlink(".." / path.filename(), folder / "volume" / "second");
  ASSERT_THAT(save_gru(folder / "first"), Succeeds());
  expect_config(gru);
  EXPECT_TRUE(fs::is_symlink(folder / "first") && fs::is_symlink(folder / "volume" / "second"));

  fs::create_symlink("missing/model", folder / "lost");
  EXPECT_THAT(save_gru(folder / "lost").message(), HasSubstr("No such file"));
  fs::create_symlink("cycle", folder / "cycle");
  EXPECT_THAT(save_gru(folder / "cycle").message(), HasSubstr("symbolic links"));
  fs::create_symlink("missing/../detour", folder / "detour");
  EXPECT_EQ(save_gru(folder / "detour").code(), Code::kIo);
  EXPECT_EQ(file_count(), 6);
}

TEST_F(ModelFile, SavingLeavesAReadOnlyFile) {
  write("old");
  fs::permissions(folder, fs::perms::all);
  fs::permissions(path, fs::perms::owner_read);
  // Root may write anything. Another user may not be able to reach the folder from above.
  const fs::path usual_folder = fs::current_path();
  fs::current_path(folder);
  const uid_t user = geteuid();
  ASSERT_EQ(seteuid(user == 0 ? 65534 : user), 0);
  const Status beside = save_gru("beside"), over = save_gru(path.filename());
  ASSERT_EQ(seteuid(user), 0);
  fs::current_path(usual_folder);
  EXPECT_THAT(beside, Succeeds());
  EXPECT_THAT(over.message(), HasSubstr("Permission denied"));
  EXPECT_EQ(contents(path), "old");
  EXPECT_EQ(file_count(), 2);
}
#endif

}  // namespace
}  // namespace rnnkit
