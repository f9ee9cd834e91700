// The masks of zoneout and of variational dropout, which their cells take as side inputs.
#pragma once

#include <cstddef>
#include <random>
#include <vector>

#include <rnnkit/api.hpp>

#include "cell_kinds.hpp"

namespace char_lm {

/// Each call points batch.side_inputs at values that last until the next.
class MaskSource {
 public:
  explicit MaskSource(std::mt19937::result_type seed = 1) : random_(seed) {}

  /// For training: at random, and afresh for each layer.
  void draw(const Layers& layers, rnnkit::Batch& batch) {
    fill(layers, batch, layers.config.num_layers, [this](const Mask& mask) {
      const bool is_drawn = static_cast<float>(random_()) < mask.chance * 0x1p32F;
      return is_drawn ? mask.value : 0;
    });
  }

  /// For inference: the mean of those.
  void expect(const Layers& layers, rnnkit::Batch& batch) {
    fill(layers, batch, 1, [](const Mask& mask) { return mask.chance * mask.value; });
  }

 private:
  /// Each element is `value` with this chance, and otherwise 0.
  struct Mask {
    float chance;
    float value;
    bool is_per_step;
  };

  static std::vector<Mask> masks_of(Masks masks) {
    constexpr float kKeepH = 0.05F, kKeepC = 0.15F, kSurvives = 0.9F;
    if (masks == Masks::kZoneout) return {{kKeepH, 1, true}, {kKeepC, 1, true}};
    if (masks == Masks::kVariational) return {{kSurvives, 1 / kSurvives, false}};
    return {};
  }

  template <class Element>
  void fill(const Layers& layers, rnnkit::Batch& batch, rnnkit::Index copies, Element element) {
    const std::vector<Mask> masks = masks_of(layers.kind->masks);
    values_.resize(masks.size());
    for (std::size_t index = 0; index < masks.size(); ++index) {
      const rnnkit::Index steps = masks[index].is_per_step ? batch.seq_length : 1;
      values_[index].resize(
          static_cast<std::size_t>(copies * steps * batch.batch_size * layers.config.hidden_size));
      for (float& value : values_[index]) value = element(masks[index]);
    }
    inputs_.assign(values_.begin(), values_.end());
    batch.side_inputs = inputs_;
  }

  std::mt19937 random_;
  std::vector<std::vector<float>> values_;
  std::vector<rnnkit::SideInput> inputs_;
};

}  // namespace char_lm
