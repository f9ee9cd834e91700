// Cases with options: each by itself, and in seeded combinations. A failed comparison prints the
// case, with the seed of its data, and the options.
#pragma once

#include <array>
#include <vector>

#include "support/dice.hpp"
#include "support/options.hpp"

namespace rnnkit::test {

/// Each kind with its defaults where it has them, and with arguments where it takes them. No
/// argument or kink coincides with a clip that the tests use.
inline constexpr std::array kActivations{
    Activation{ActivationKind::kSigmoid},
    Activation{ActivationKind::kTanh},
    Activation{ActivationKind::kRelu},
    Activation{ActivationKind::kAffine, 0.375, 0.25},
    Activation{ActivationKind::kLeakyRelu},
    Activation{ActivationKind::kLeakyRelu, 0.25},
    Activation{ActivationKind::kThresholdedRelu},
    Activation{ActivationKind::kThresholdedRelu, 0.125},
    Activation{ActivationKind::kScaledTanh, 0.875, 1.5},
    Activation{ActivationKind::kHardSigmoid},
    Activation{ActivationKind::kHardSigmoid, 0.875, 0.375},
    Activation{ActivationKind::kElu},
    Activation{ActivationKind::kElu, 0.5},
    Activation{ActivationKind::kSoftsign},
    Activation{ActivationKind::kSoftplus},
};

/// Which of ONNX's f, g and h the cell has: the first so many.
int activation_places(Cell cell);

/// Copies of a plain case, one for each option that its cell has apart from the activations.
std::vector<Case> with_each_option(const Case& plain);
/// Copies of a plain case, one for each activation in each place, in the directions by turns.
std::vector<Case> with_each_activation(const Case& plain);

/// Lengths in [0, T], sorted if the layout is packed.
void draw_lengths(Case& problem, Dice& dice);
void draw_resets(Case& problem, Dice& dice);
void draw_mask(Case& problem, Dice& dice);
/// Lengths, resets, a mask and dropout, each with a chance of being left out.
void draw_batch(Case& problem, Dice& dice);

/// Any model and batch that is no larger than `largest`, whose direction is not used.
Case random_case(Cell cell, const Shape& largest, Dice& dice);

/// The same model and kinds of option, on a batch that a short checkpoint interval cuts into three
/// segments or more.
Case with_several_segments(Case problem, Dice& dice);

/// The first well conditioned example among the random cases of `seed`.
Example random_example(Cell cell, const Shape& largest, Scalar scalar, unsigned seed);

/// Any way to put the example to the library on one thread.
Options random_options(const Example& example, const Target& target, Dice& dice);

/// Keeps the target and the precision, and draws what may change no bit of any result: the pass,
/// threads, strides and form of the parameters, and the case's layout, checkpoints and max_rows.
Options any_other_way(Case& problem, const Options& like, Dice& dice);

}  // namespace rnnkit::test
