#include "support/masks.hpp"

#include <algorithm>

#include "support/call.hpp"

namespace rnnkit::test {

Values probe_dropout(const Batch& batch, Index layer, Index width, const Target& target) {
  Example probe;
  probe.problem =
      make_case(Cell::kRnnRelu, {batch.seq_length, batch.batch_size, 1, width, layer + 2});
  probe.problem.batch.dropout = batch.dropout;
  for (const Input input : {kParams, kX}) probe.data[input].resize(probe.problem.size(input));
  for (const Tensor& tensor : probe.problem.tensors()) {
    const bool is_last = static_cast<Index>(tensor.lane) > layer;
    if (tensor.param != (is_last ? Param::kInputWeight : Param::kInputBias)) continue;
    double* const first = probe.data[kParams].data() + tensor.block.offset;
    for (Index unit = 0; unit < width; ++unit) first[is_last ? unit * (width + 1) : unit] = 1;
  }
  return run(probe, {target, Pass::kForwardTraining})[kY];
}

Masks masks_of(const Case& problem) {
  Masks masks;
  if (problem.batch.dropout.rate == 0) return masks;
  for (Index layer = 0; layer + 1 < problem.config.num_layers; ++layer) {
    Values& mask = masks.emplace_back(probe_dropout(problem.batch, layer, problem.width(kDy)));
    for (double& factor : mask) factor = factor != 0 ? 1 : 0;
  }
  return masks;
}

}  // namespace rnnkit::test
