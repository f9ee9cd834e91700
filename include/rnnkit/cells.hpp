// Published cells, as definitions for CustomCell::define. Each is also an example of cell.hpp.
//
//   Status status = CustomCell::define(config, cells::layer_norm_lstm);
//
// Weights and gates are in the order in which a definition names them.
#pragma once

#include "rnnkit/detail/util/hide_macros.inc"

#include <string>
#include <utility>

#include "rnnkit/cell.hpp"

namespace rnnkit::cells {

/// W v + b, with the parameters w_NAME and b_NAME.
inline Value affine(CellBuilder& cell, const std::string& name, Value v, Index rows) {
  const Value product = cell.product("w_" + name, std::move(v), rows);
  return product + cell.vector("b_" + name, rows);
}

/// A layer norm with the parameters gain_NAME and shift_NAME.
inline Value normalised(CellBuilder& cell, const std::string& name, Value v) {
  const Index width = v.width();
  const Value gain = cell.vector("gain_" + name, width, 1);
  return layer_norm(std::move(v)) * gain + cell.vector("shift_" + name, width, 0);
}

/// The built-in LSTM, with the same flat parameters.
inline void lstm(CellBuilder& cell) {
  const Index units = cell.hidden_size();
  const Value h = cell.state("h", units);
  const Value c = cell.state("c", units);
  const Value input = affine(cell, "ih", cell.x(), 4 * units);
  const auto [i, f, g, o] = (input + affine(cell, "hh", h, 4 * units)).split<4>();
  const Value new_c = sigmoid(f) * c + sigmoid(i) * tanh(g);
  cell.update(c, new_c);
  cell.update(h, sigmoid(o) * tanh(new_c));
}

/// The built-in GRU, with the same flat parameters.
inline void gru(CellBuilder& cell) {
  const Index units = cell.hidden_size();
  const Value h = cell.state("h", units);
  const auto [xr, xz, xn] = affine(cell, "ih", cell.x(), 3 * units).split<3>();
  const auto [hr, hz, hn] = affine(cell, "hh", h, 3 * units).split<3>();
  const Value n = tanh(xn + sigmoid(xr + hr) * hn);
  cell.update(h, n + sigmoid(xz + hz) * (h - n));
}

/// Ba, Kiros and Hinton, 2016. The shifts stand in for the bias.
inline void layer_norm_lstm(CellBuilder& cell) {
  const Index units = cell.hidden_size();
  const Value h = cell.state("h", units);
  const Value c = cell.state("c", units);
  const Value input = normalised(cell, "ih", cell.product("w_ih", cell.x(), 4 * units));
  const auto [i, f, g, o] =
      (input + normalised(cell, "hh", cell.product("w_hh", h, 4 * units))).split<4>();
  const Value new_c = sigmoid(f) * c + sigmoid(i) * tanh(g);
  cell.update(c, new_c);
  cell.update(h, sigmoid(o) * tanh(normalised(cell, "c", new_c)));
}

/// Ba, Kiros and Hinton, 2016. The gates are normalised together, and the candidate apart.
inline void layer_norm_gru(CellBuilder& cell) {
  const Index units = cell.hidden_size();
  const Value h = cell.state("h", units);
  const Value wx = cell.product("w_ih", cell.x(), 3 * units);
  const Value rh = cell.product("w_hh", h, 3 * units);
  const Value x_gates = normalised(cell, "ih", wx.slice(0, 2 * units));
  const auto [r, z] = sigmoid(x_gates + normalised(cell, "hh", rh.slice(0, 2 * units))).split<2>();
  const Value xn = normalised(cell, "in", wx.slice(2 * units, units));
  const Value n = tanh(xn + r * normalised(cell, "hn", rh.slice(2 * units, units)));
  cell.update(h, n + z * (h - n));
}

/// Krueger and others, 2017. Where a step input is 1, that unit keeps its old value. Draw them from
/// 0 and 1 in training, and fill them with the rates in inference. Without them it is an LSTM.
inline void zoneout_lstm(CellBuilder& cell) {
  const Index units = cell.hidden_size();
  const Value h = cell.state("h", units);
  const Value c = cell.state("c", units);
  const Value keep_h = detach(cell.step_input("keep_h", units));
  const Value keep_c = detach(cell.step_input("keep_c", units));
  const Value input = affine(cell, "ih", cell.x(), 4 * units);
  const auto [i, f, g, o] = (input + affine(cell, "hh", h, 4 * units)).split<4>();
  const Value new_c = sigmoid(f) * c + sigmoid(i) * tanh(g);
  cell.update(c, keep_c * c + (1 - keep_c) * new_c);
  cell.update(h, keep_h * h + (1 - keep_h) * (sigmoid(o) * tanh(new_c)));
}

/// Recurrent dropout, after Gal and Ghahramani, 2016: a sequence has one mask for all its steps.
/// Draw that from 0 and 1 / (1 - rate) in training, and leave it out in inference.
inline void variational_dropout_lstm(CellBuilder& cell) {
  const Index units = cell.hidden_size();
  const Value h = cell.state("h", units);
  const Value c = cell.state("c", units);
  const Value mask = detach(cell.sequence_input("mask", units, /*absent=*/1));
  const Value input = affine(cell, "ih", cell.x(), 4 * units);
  const auto [i, f, g, o] = (input + affine(cell, "hh", mask * h, 4 * units)).split<4>();
  const Value new_c = sigmoid(f) * c + sigmoid(i) * tanh(g);
  cell.update(c, new_c);
  cell.update(h, sigmoid(o) * tanh(new_c));
}

/// The GRU of Zhou and others, 2019, whose update gate a step input scales. As in oneDNN, that gate
/// is u, and an attention of 1 takes all of the candidate. Without one it is a GRU.
inline void augru(CellBuilder& cell) {
  const Index units = cell.hidden_size();
  const Value h = cell.state("h", units);
  const Value attention = cell.step_input("attention", 1);
  const Value wx = affine(cell, "ih", cell.x(), 3 * units);
  const auto [u, r] =
      sigmoid(wx.slice(0, 2 * units) + cell.product("w_hh", h, 2 * units)).split<2>();
  const Value n = tanh(wx.slice(2 * units, units) + cell.product("w_hn", r * h, units));
  cell.update(h, n + (1 - attention) * u * (h - n));
}

/// Feng and others, 2024. It has no recurrent weights.
inline void min_gru(CellBuilder& cell) {
  const Index units = cell.hidden_size();
  const Value h = cell.state("h", units);
  const auto [gate, n] = affine(cell, "ih", cell.x(), 2 * units).split<2>();
  const Value z = sigmoid(gate);
  cell.update(h, (1 - z) * h + z * n);
}

/// Feng and others, 2024. f / (f + i) is written so that it is safe when both gates are near 0.
inline void min_lstm(CellBuilder& cell) {
  const Index units = cell.hidden_size();
  const Value h = cell.state("h", units);
  const auto [f, i, n] = affine(cell, "ih", cell.x(), 3 * units).split<3>();
  const Value kept = sigmoid(softplus(-i) - softplus(-f));
  cell.update(h, kept * h + (1 - kept) * n);
}

/// Lei and others, 2018, without the rescaling of x. A layer that changes the width also projects
/// x. In two directions, the authors' package instead projects H features and halves 2 H.
inline void sru(CellBuilder& cell) {
  const Index units = cell.hidden_size();
  const Value x = cell.x();
  const Value h = cell.state("h", units);
  const Value c = cell.state("c", units);
  const Value n = cell.product("w_n", x, units);
  const auto [xf, xr] = affine(cell, "ih", x, 2 * units).split<2>();
  const auto [vf, vr] = cell.vector("v", 2 * units).split<2>();
  const Value highway = x.width() == units ? x : cell.product("w_x", x, units);
  const Value new_c = n + sigmoid(xf + vf * c) * (c - n);
  cell.update(c, new_c);
  cell.update(h, highway + sigmoid(xr + vr * c) * (new_c - highway));
}

/// Li and others, 2018: each unit feeds only itself.
inline void indrnn(CellBuilder& cell) {
  const Index units = cell.hidden_size();
  const Value h = cell.state("h", units);
  const Value input = affine(cell, "ih", cell.x(), units);
  cell.update(h, relu(input + cell.vector("u", units) * h));
}

/// The light GRU of Ravanelli and others, 2018. A layer norm takes the place of the paper's batch
/// norm, which would make sequences depend on each other.
inline void ligru(CellBuilder& cell) {
  const Index units = cell.hidden_size();
  const Value h = cell.state("h", units);
  const Value input = normalised(cell, "ih", cell.product("w_ih", cell.x(), 2 * units));
  const auto [candidate, z] = (input + cell.product("w_hh", h, 2 * units)).split<2>();
  const Value n = relu(candidate);
  cell.update(h, n + sigmoid(z) * (h - n));
}

/// Beck and others, 2024: exponential gates, a normaliser n, a stabiliser m, and recurrent weights
/// that are block-diagonal by head. Pass it as slstm(heads). As in the authors' FlashRNN, n is at
/// least 1 after a step; only a first state of your own can make that matter.
inline auto slstm(Index heads = 1) {
  return [heads](CellBuilder& cell) {
    const Index units = cell.hidden_size();
    const Value h = cell.state("h", units), c = cell.state("c", units);
    const Value n = cell.state("n", units), m = cell.state("m", units);
    const auto [xi, xf, xz, xo] = affine(cell, "ih", cell.x(), 4 * units).split<4>();
    const Value i = xi + cell.product("w_hi", h, units, heads);
    const Value f = m - softplus(-(xf + cell.product("w_hf", h, units, heads)));
    const Value z = tanh(xz + cell.product("w_hz", h, units, heads));
    const Value o = sigmoid(xo + cell.product("w_ho", h, units, heads));
    const Value new_m = select(n <= 0, i, max(i, f));  // A sequence starts with an n of 0.
    const Value input = exp(i - new_m), forget = exp(min(f - new_m, 0));
    const Value new_c = forget * c + input * z, new_n = max(forget * n + input, 1);
    cell.update(h, o * new_c / new_n);
    cell.update(c, new_c);
    cell.update(n, new_n);
    cell.update(m, new_m);
  };
}

}  // namespace rnnkit::cells

#include "rnnkit/detail/util/restore_macros.inc"
