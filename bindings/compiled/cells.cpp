// The compiler and the interpreter of custom cells.
#define RNNKIT_IMPLEMENTATION
#include <rnnkit/cell.hpp>

namespace rnnkit {

Status CustomCell::compile(Config& config,
                           const std::function<void(detail::Graph&, Index)>& record) {
  return detail::compile_cell(config, record);
}

}  // namespace rnnkit
