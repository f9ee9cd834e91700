// Streams. A C++ Stream trusts its pointers, so this checks their sizes.
#include <functional>
#include <memory>
#include <tuple>
#include <utility>

#include <rnnkit/stream.hpp>

#include "arguments.hpp"

struct rnnkit_stream {  // NOLINT(readability-identifier-naming)
  rnnkit_config config;
  rnnkit::Index sequences;
  std::shared_ptr<rnnkit::c::HostPool> pool;
  std::tuple<rnnkit::Stream<float>, rnnkit::Stream<double>> streams = {};  ///< One of them is open.
};

namespace rnnkit::c {
namespace {

/// Guards body(Stream<T>&, T{}), in the stream's scalar.
template <class Handle, class Body>
rnnkit_status with_stream(Handle* stream, rnnkit_error* error, const Body& body) {
  return guard(error, [&] {
    with_scalar(not_null("stream", stream)->config.scalar,
                [&](auto zero) { body(std::get<Stream<decltype(zero)>>(stream->streams), zero); });
  });
}

template <class AnyStream>
auto state_row(AnyStream& stream, Index state, Index layer, Index sequence) {
  const auto row = stream.state(state, layer, sequence);
  if (!row.data)
    refuse(kInvalid, "there is no state ", state, " of layer ", layer, " and sequence ", sequence);
  return row;
}

template <class T>
bool overlap(const T* a, Index a_count, const T* b, Index b_count) {
  return std::less<>()(a, b + b_count) && std::less<>()(b, a + a_count);
}

}  // namespace

extern "C" {

rnnkit_status rnnkit_stream_open(const rnnkit_config* config, rnnkit_input params,
                                 const rnnkit_stream_options* options, rnnkit_stream** stream,
                                 rnnkit_error* error) {
  return guard(error, [&] {
    not_null("stream", stream);
    const rnnkit_stream_options given = read_or_default("options", options);
    rnnkit_stream opened = {valid(config), given.sequences == 0 ? 1 : given.sequences,
                            std::make_shared<HostPool>(given.runtime)};
    with_scalar(config->scalar, [&](auto zero) {
      using T = decltype(zero);
      require(std::get<Stream<T>>(opened.streams)
                  .open(config->config, params_of<T>(params),
                        {opened.sequences, opened.pool->runtime(), given.fast_activations != 0}));
    });
    *stream = new rnnkit_stream(std::move(opened));
  });
}

rnnkit_status rnnkit_stream_copy(const rnnkit_stream* stream, rnnkit_stream** copy,
                                 rnnkit_error* error) {
  return guard(error, [&] {
    not_null("copy", copy);
    *copy = new rnnkit_stream(*not_null("stream", stream));
  });
}

void rnnkit_stream_free(rnnkit_stream* stream) { delete stream; }

rnnkit_status rnnkit_stream_process(rnnkit_stream* stream, int64_t steps, rnnkit_input x,
                                    rnnkit_output y, const rnnkit_input* side_inputs,
                                    size_t side_input_count, rnnkit_error* error) {
  return with_stream(stream, error, [&](auto& open, auto zero) {
    using T = decltype(zero);
    if (steps < 0) refuse(kInvalid, "steps is ", steps, ", below 0");
    if (steps > kMaxSeqLength)
      refuse(Code::kOverflow, "steps is ", steps, ", above ", kMaxSeqLength);
    const auto& [scalar, config, state_widths, shapes] = stream->config;
    const Index rows = steps * stream->sequences, in = config.input_size, out = state_widths[0];
    const T* const from = rows_of<T>("x", x, rows, in);
    T* const to = rows_of<T>("y", y, rows, out);
    if (rows > 0) not_null("x", from);
    if (to && (from != to || in != out) && overlap<T>(from, rows * in, to, rows * out))
      refuse(kInvalid, "y overlaps x");

    if (side_input_count != 0 && side_input_count != shapes.size())
      refuse(kInvalid, "side_input_count is ", side_input_count, ", but the cell has ",
             shapes.size());
    const T* sides[RNNKIT_MAX_SIDE_INPUTS];
    for (size_t index = 0; index < side_input_count; ++index) {
      const Index count = shapes[index].is_per_sequence ? stream->sequences : rows;
      const char* const name = shapes[index].name.c_str();
      const Index width = shapes[index].width;
      sides[index] = rows_of<T>(name, not_null("side_inputs", side_inputs)[index], count, width);
      if (to && sides[index] && overlap<T>(sides[index], count * width, to, rows * out))
        refuse(kInvalid, "y overlaps ", name);
    }
    if (rows > 0) open.process(from, to, steps, side_input_count > 0 ? sides : nullptr);
  });
}

rnnkit_status rnnkit_stream_reset(rnnkit_stream* stream, int64_t sequence, rnnkit_error* error) {
  return with_stream(stream, error, [&](auto& open, auto /*zero*/) {
    if (sequence == RNNKIT_ALL_SEQUENCES) return open.reset();
    if (sequence < 0 || sequence >= stream->sequences)
      refuse(kInvalid, "sequence is ", sequence, ", outside [0, ", stream->sequences, ")");
    open.reset(sequence);
  });
}

rnnkit_status rnnkit_stream_get_state(const rnnkit_stream* stream, int64_t state, int64_t layer,
                                      int64_t sequence, rnnkit_output values, rnnkit_error* error) {
  return with_stream(stream, error, [&](const auto& open, auto zero) {
    const auto row = state_row(open, state, layer, sequence);
    auto* const to = rows_of<decltype(zero)>("values", values, 1, static_cast<Index>(row.count));
    std::memcpy(not_null("values", to), row.data, row.count * sizeof zero);
  });
}

rnnkit_status rnnkit_stream_set_state(rnnkit_stream* stream, int64_t state, int64_t layer,
                                      int64_t sequence, rnnkit_input values, rnnkit_error* error) {
  return with_stream(stream, error, [&](auto& open, auto zero) {
    const auto row = state_row(open, state, layer, sequence);
    auto* const from = rows_of<decltype(zero)>("values", values, 1, static_cast<Index>(row.count));
    std::memcpy(row.data, not_null("values", from), row.count * sizeof zero);
  });
}

}  // extern "C"
}  // namespace rnnkit::c
