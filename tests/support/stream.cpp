#include "support/stream.hpp"

namespace rnnkit::test {

template <class T>
Status open(Stream<T>& stream, const Config& config, const std::vector<T>& params,
            const StreamOptions& options) {
  return stream.open(config, params, options);
}

template decltype(open<SCALAR>) open<SCALAR>;

}  // namespace rnnkit::test
