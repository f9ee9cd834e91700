#include "support/options.hpp"

#include <algorithm>
#include <ostream>

namespace rnnkit::test {

Options Options::with(Pass other) const {
  Options changed = *this;
  changed.pass = other;
  return changed;
}

Options Options::with(const Runtime& other) const {
  Options changed = *this;
  changed.runtime = other;
  return changed;
}

Options Options::with(SideRows other) const {
  Options changed = *this;
  changed.side_rows = other;
  return changed;
}

Options Options::with(Output output, GradReq request) const {
  Options changed = *this;
  changed.requests[output] = request;
  return changed;
}

Options Options::with_gradients(GradReq request) const {
  Options changed = *this;
  std::fill(changed.requests.begin() + kDparams, changed.requests.end(), request);
  return changed;
}

Options Options::prepacked_in(Precision other) const {
  Options changed = with(Pass::kPrepacked);
  changed.precision = other;
  return changed;
}

Options Options::in(Precision other) const {
  Options changed = *this;
  changed.precision = changed.config_precision = other;
  return changed;
}

GradReq Options::tensor_request(std::size_t index) const {
  return tensor_requests.empty() ? requests[kDparams] : tensor_requests.at(index);
}

bool Options::passes(Output output) const {
  return is_gradient(output) ? pass == Pass::kBackward : requests[output] != GradReq::kNull;
}

std::optional<Input> Options::overwrites(Output output) const {
  if (!in_place || !passes(output)) return std::nullopt;
  switch (output) {
    case kHy: return kHx;
    case kCy: return kCx;
    case kDhx: return kDhy;
    case kDcx: return kDcy;
    default: return std::nullopt;
  }
}

const Values* initial_contents(const Example& example, const Options& options, Output output) {
  if (const auto input = options.overwrites(output)) return &example.data[*input];
  if (output == kDparams && !options.tensor_requests.empty()) return &example.prior[output];
  return options.requests[output] == GradReq::kWrite ? nullptr : &example.prior[output];
}

std::ostream& operator<<(std::ostream& out, const Target& target) {
  return out << rnnkit::name(target.isa)
             << (target.scalar == Scalar::kFloat ? "_float" : "_double");
}

std::ostream& operator<<(std::ostream& out, const Options& options) {
  out << options.target << ' ' << name(options.pass);
  if (options.precision != Precision::kFull) out << ' ' << rnnkit::name(options.precision);
  for (const Output output : kOutputs) {
    if (options.requests[output] == GradReq::kNull) out << ' ' << name(output) << "=null";
    if (options.requests[output] == GradReq::kAddTo) out << ' ' << name(output) << "=add";
  }
  if (!options.tensor_requests.empty()) out << " tensor_requests=";
  for (const GradReq request : options.tensor_requests) out << static_cast<int>(request);
  if (options.separate_params) out << " separate_params";
  if (options.split) out << " split";
  if (options.sized_views) out << " sized_views";
  if (options.side_rows != SideRows::kAll)
    out << " side_rows=" << static_cast<int>(options.side_rows);
  if (options.in_place) out << " in_place";
  if (options.relocate) out << " relocate";
  if (options.guard != Guard::kNone) {
    out << (options.guard == Guard::kFront ? " guard=front" : " guard=back");
  }
  if (options.stride_seed != 0) out << " stride_seed=" << options.stride_seed;
  if (const Runtime& runtime = options.runtime; runtime.executor != nullptr) {
    out << " concurrency=" << runtime.executor->concurrency()
        << " max_threads=" << runtime.max_threads << " grain=" << runtime.grain;
  }
  return out;
}

}  // namespace rnnkit::test
