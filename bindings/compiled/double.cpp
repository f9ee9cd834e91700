// The calls and the stream in double. They share one file because they share most of their kernels.
#define RNNKIT_IMPLEMENTATION
#include <rnnkit/stream.hpp>

RNNKIT_INSTANTIATE(double);
template rnnkit::Status rnnkit::Stream<double>::open(const Config&, Params<double>,
                                                     const StreamOptions&) noexcept;
