// <rnnkit/stream.hpp>, with its kernels left to stream.cpp. That and its users are all unoptimised,
// so that they agree on the namespace.
#pragma once

#include <rnnkit/stream.hpp>

extern template class rnnkit::detail::OpenStream<float>;
extern template class rnnkit::detail::OpenStream<double>;
