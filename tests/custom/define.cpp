#include "custom/define.hpp"

namespace rnnkit::test {

Status define(Config& config, const Definition& definition) {
  return CustomCell::define(config, definition);
}

}  // namespace rnnkit::test
