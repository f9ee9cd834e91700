#include "support/stream.hpp"

template class rnnkit::detail::OpenStream<float>;
template class rnnkit::detail::OpenStream<double>;
