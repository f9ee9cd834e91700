// Stream::open behind a function. A stream runs the kernels of the file that opened it, so the
// suites get optimised ones whatever their own flags.
#pragma once

#include <vector>

#include <rnnkit/stream.hpp>

namespace rnnkit::test {

template <class T>
Status open(Stream<T>& stream, const Config& config, const std::vector<T>& params,
            const StreamOptions& options = {});

}  // namespace rnnkit::test
