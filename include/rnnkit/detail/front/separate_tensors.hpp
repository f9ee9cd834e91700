// The overlaps of separate parameter tensors and their gradients, of which a call may have
// thousands.
#pragma once

#include <algorithm>

#include "rnnkit/detail/front/check_views.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
class SeparateTensors {
 public:
  /// For valid arguments. `params` may be null.
  SeparateTensors(const Model& model, const Params<T>* params, const ParamGrads<T>& grads)
      : model_(model),
        params_(params),
        grads_(grads),
        grad_count_(grads.is_separate() ? each_count() : 0),
        count_(grad_count_ + (params && params->is_separate() ? each_count() : 0)) {}

  /// Checks them against the call's other arguments, and then against each other.
  RNNKIT_NOINLINE void check(ViewCheck& views) const {
    for (Index index = 0; index < count_; ++index) {
      const Tensor tensor = at(index);
      if (tensor.region.bounds.empty()) continue;
      if (const Argument* const other = views.find_conflict(tensor.argument, tensor.region))
        return refuse(tensor, other->name, views);
    }
    for (Index first = 0; first < grad_count_ && views.ok(); first += kBlock)
      check_grads(Range{0, grad_count_}.block(first, kBlock), views);
  }

 private:
  /// The stack cannot hold all the gradients' addresses, so this many are sorted at a time.
  static constexpr Index kBlock = 256;

  struct Tensor {
    Argument argument;
    Region region;  ///< Empty if the call does not use it.
    Index layer_direction;
    Index number;
  };

  /// How many parameter tensors there are, counting those that the model lacks.
  Index each_count() const { return model_.first_tensor(model_.layer_directions()); }

  /// The gradients are numbered first, and then the parameters.
  Tensor at(Index index) const {
    const bool is_grad = index < grad_count_;
    if (!is_grad) index -= grad_count_;
    const Index lowest = model_.first_tensor(model_.directions);
    const Index each = model_.cell(index >= lowest).params.size();
    const Index layer_direction =
        index < lowest ? index / each : model_.directions + (index - lowest) / each;
    const Index number = index - model_.first_tensor(layer_direction);
    Argument argument = {"params", Access::kRead, Argument::kNoGroup};
    const T* data = nullptr;
    if (!is_grad) {
      data = find_param(model_, *params_, layer_direction, number);
    } else if (const Grad<T*> grad = find_param(model_, grads_, layer_direction, number);
               grad.req != GradReq::kNull) {
      argument = {"param_grads", access_for(grad.req), Argument::kNoGroup};
      data = grad.data;
    }
    const ParamSpec& spec = model_.cell_of(layer_direction).params[number];
    return {argument, Region::of(data, data ? spec.rows * spec.columns : 0), layer_direction,
            number};
  }

  /// Checks some gradients against every tensor that is numbered after them.
  void check_grads(Range block, ViewCheck& views) const {
    struct Entry {
      Range bytes;  ///< Once they are sorted, its end is the highest so far.
      Index index;
    };
    Entry entries[kBlock];
    Entry* end = entries;
    for (Index index = block.begin; index < block.end; ++index) {
      if (const Range bytes = at(index).region.bounds; !bytes.empty()) *end++ = {bytes, index};
    }
    if (end == entries) return;
    std::sort(entries, end,
              [](const Entry& a, const Entry& b) { return a.bytes.begin < b.bytes.begin; });
    for (Entry* entry = entries + 1; entry < end; ++entry)
      entry->bytes.end = std::max(entry->bytes.end, entry[-1].bytes.end);

    for (Index index = block.begin + 1; index < count_; ++index) {
      const Tensor later = at(index);
      const Range bytes = later.region.bounds;
      if (bytes.empty()) continue;
      const Entry* entry = std::partition_point(
          entries, end, [&](const Entry& some) { return some.bytes.end <= bytes.begin; });
      for (; entry < end && entry->bytes.begin < bytes.end; ++entry) {
        if (entry->index >= index) continue;
        const Tensor grad = at(entry->index);
        if (overlap(grad.region.bounds, bytes) && !are_tied(grad, later))
          return refuse(grad, name_of(later).text, views);
      }
    }
  }

  /// In each segment the layers find their gradients one after another, from the top. So a lower
  /// one may add to the gradient of a higher one.
  bool are_tied(const Tensor& grad, const Tensor& later) const {
    return grad.argument.access == Access::kAdd && later.argument.access != Access::kRead &&
           grad.layer_direction / model_.directions < later.layer_direction / model_.directions;
  }

  TensorName name_of(const Tensor& tensor) const {
    return {tensor.argument.name, model_, tensor.layer_direction, tensor.number};
  }

  RNNKIT_COLD void refuse(const Tensor& tensor, const char* other, ViewCheck& views) const {
    views.refuse_overlap({name_of(tensor).text, tensor.argument.access, Argument::kNoGroup}, other);
  }

  const Model& model_;
  const Params<T>* params_;
  const ParamGrads<T>& grads_;
  const Index grad_count_;
  const Index count_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
