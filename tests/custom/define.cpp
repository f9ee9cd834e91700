#include "custom/define.hpp"

namespace rnnkit::test {

Status define(CustomCell& cell, Config& config, const Definition& definition) {
  return cell.define(config, definition);
}

}  // namespace rnnkit::test
