// Refusing a call that would write bytes which another of its arguments uses.
#pragma once

#include <algorithm>

#include "rnnkit/detail/front/aliases.hpp"
#include "rnnkit/detail/front/check_params.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// The quick test, which most calls pass: no written hull meets another hull.
class Hulls {
 public:
  RNNKIT_INLINE void add(const Use& use) {
    if (use.region.hull.empty()) return;
    if (use.req == GradReq::kNull) return read_.push_back(use.region.hull);
    written_.push_back(use.region.hull);
  }
  /// The hull of the last state stands for both.
  RNNKIT_INLINE void add_in_place(const Use& /*first_state*/) {}

  RNNKIT_INLINE bool are_apart() const {
    for (const Range* hull = written_.begin(); hull != written_.end(); ++hull) {
      for (const Range* other = written_.begin(); other != hull; ++other) {
        if (overlap(*hull, *other)) return false;
      }
      for (const Range& other : read_) {
        if (overlap(*hull, other)) return false;
      }
    }
    return true;
  }

 private:
  StaticVector<Range, kMaxUses> read_;
  StaticVector<Range, kMaxUses> written_;
};

/// The exact test.
template <class T>
class OverlapCheck {
 public:
  RNNKIT_NOINLINE static Status run(const Plan<T>& plan, const CallArguments<T>& args) {
    OverlapCheck check(plan, args);
    add_uses(plan, args, check);
    return check.check_all();
  }

  void add(const Use& use) {
    if (!use.region.hull.empty()) uses_.push_back(use);
  }
  void add_in_place(const Use& use) { add(use); }

 private:
  /// A call has no room to sort all its separate gradients, so it sorts this many at a time.
  static constexpr Index kBlock = 256;

  OverlapCheck(const Plan<T>& plan, const CallArguments<T>& args)
      : plan_(plan),
        args_(args),
        tensors_(plan.model.first_tensor(plan.model.layer_directions())),
        params_(args.params && args.params->is_separate() ? tensors_ : 0),
        grads_(args.param_grads.is_separate() ? tensors_ : 0) {}

  /// The separate gradients are numbered first, and then the separate parameters.
  Use separate(Index index) const {
    return separate_use(plan_.model, args_, index < grads_,
                        index < grads_ ? index : index - grads_);
  }

  Status check_all() const {
    for (Index index = 0; index < uses_.size() + grads_ + params_; ++index) {
      const Use use = index < uses_.size() ? uses_[index] : separate(index - uses_.size());
      for (Index other = 0; other < std::min(index, uses_.size()); ++other) {
        if (conflict(uses_[other], use)) return refuse(uses_[other], use);
      }
    }
    for (Index first = 0; first < grads_; first += kBlock)
      RNNKIT_RETURN_IF_ERROR(check_grads(Range{0, grads_}.block(first, kBlock)));
    return {};
  }

  /// Some separate gradients, against every separate tensor that is numbered after them.
  Status check_grads(Range block) const {
    struct Entry {
      Range hull;  ///< Once sorted, its end is the highest so far.
      Index index;
    };
    Entry entries[kBlock];
    Entry* end = entries;
    for (Index index = block.begin; index < block.end; ++index) {
      if (const Range hull = separate(index).region.hull; !hull.empty()) *end++ = {hull, index};
    }
    if (end == entries) return {};
    std::sort(entries, end,
              [](const Entry& a, const Entry& b) { return a.hull.begin < b.hull.begin; });
    for (Entry* entry = entries + 1; entry < end; ++entry)
      entry->hull.end = std::max(entry->hull.end, entry[-1].hull.end);

    for (Index index = block.begin + 1; index < grads_ + params_; ++index) {
      const Use use = separate(index);
      const Range hull = use.region.hull;
      if (hull.empty()) continue;
      const Entry* entry = std::partition_point(
          entries, end, [&](const Entry& some) { return some.hull.end <= hull.begin; });
      for (; entry < end && entry->hull.begin < hull.end; ++entry) {
        if (entry->index < index && conflict(separate(entry->index), use))
          return refuse(separate(entry->index), use);
      }
    }
    return {};
  }

  RNNKIT_INLINE bool conflict(const Use& a, const Use& b) const {
    return (a.req != GradReq::kNull || b.req != GradReq::kNull) &&
           overlap(a.region.hull, b.region.hull) && overlap(a.region, b.region) &&
           !Aliases<T>(plan_).is_harmless(a, b);
  }

  /// Names one that is written first.
  RNNKIT_COLD Status refuse(const Use& a, const Use& b) const {
    if (a.req == GradReq::kNull) return refuse(b, a);
    const auto name_of = [&](const Use& use) {
      return TensorName(use.name, plan_.model, use.layer_direction, use.number);
    };
    return fail(kInvalid, "%s overlaps %s", name_of(a).text, name_of(b).text);
  }

  const Plan<T>& plan_;
  const CallArguments<T>& args_;
  const Index tensors_;
  const Index params_;  ///< How many separate ones there are,
  const Index grads_;   ///< counting those that the model lacks.
  StaticVector<Use, kMaxUses> uses_;
};

/// For arguments that are otherwise valid.
template <class T>
Status check_overlaps(const Plan<T>& plan, const CallArguments<T>& args) {
  Hulls hulls;
  add_uses(plan, args, hulls);
  const bool has_separate =
      (args.params && args.params->is_separate()) || args.param_grads.is_separate();
  return !has_separate && hulls.are_apart() ? Status{} : OverlapCheck<T>::run(plan, args);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
