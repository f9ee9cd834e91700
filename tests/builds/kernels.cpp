// All that replay.cpp needs of the library, for the scalar that the build names. Compiled as one
// file, the calls and the streams share their kernels.
#include "builds/recording.hpp"

#include <functional>

#include <rnnkit/cells.hpp>

RNNKIT_INSTANTIATE(SCALAR);

rnnkit::Status rnnkit::test::open_stream(Stream<SCALAR>& stream, const Config& config,
                                         Params<SCALAR> params, const StreamOptions& options) {
  return stream.open(config, params, options);
}

rnnkit::Status rnnkit::test::define_shipped(Config& config, Index number) {
  const std::array<std::function<void(CellBuilder&)>, kShippedCells.size()> definitions{
      cells::layer_norm_gru, cells::variational_dropout_lstm, cells::min_lstm, cells::slstm(3)};
  return CustomCell::define(config, definitions[static_cast<std::size_t>(number)]);
}
