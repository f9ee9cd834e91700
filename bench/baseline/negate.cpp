#include "baseline/negate.hpp"

#include <Eigen/Core>

namespace bench {

void negate(float* values, std::int64_t count) { Eigen::Map<Eigen::ArrayXf>(values, count) *= -1; }

}  // namespace bench
