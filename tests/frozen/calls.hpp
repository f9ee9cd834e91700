// Puts a case to the library.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "cases.hpp"

namespace rnnkit::frozen {

/// By name: w, x, hx, cx, dy, dhy and dcy going in; y, hy, cy, dw, dx, dhx and dcx coming out. Only
/// an LSTM has those of c.
template <class T>
using Tensors = std::map<std::string, std::vector<T>>;

/// The length of each tensor that goes in.
std::map<std::string, std::size_t> input_sizes(const Case& which);

/// Rounds the start of each stored tensor to T.
template <class T>
Tensors<T> inputs_from(const Tensors<double>& stored, const Case& which);

enum class Backward { kWhole, kSplit };

// These throw std::runtime_error if the library refuses a call.

template <class T>
Tensors<T> run_training(const Case& which, const Tensors<T>& in, Isa isa,
                        Backward form = Backward::kWhole);

template <class T>
Tensors<T> run_inference(const Case& which, const Tensors<T>& in, Isa isa);

template <class T>
Tensors<T> run_prepacked(const Case& which, const Tensors<T>& in, Isa isa, Precision precision);

}  // namespace rnnkit::frozen
