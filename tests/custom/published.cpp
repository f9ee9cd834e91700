#include "custom/published.hpp"

#include <array>
#include <stdexcept>

#include <rnnkit/cells.hpp>

namespace rnnkit::test::dual {
namespace {

Row state(Step& s, const char* name) { return s.state(name, s.hidden_size()); }

/// The product and the vector of this name, with H rows for each gate.
Row times(Step& s, const char* name, const Row& operand, Index gates) {
  return s.product(name, operand, gates * s.hidden_size());
}
Row bias(Step& s, const char* name, Index gates) { return s.vector(name, gates * s.hidden_size()); }

/// LN(z; alpha, beta) of Ba and others.
Row ln(Step& s, const std::string& name, const Row& z) {
  const auto count = static_cast<double>(z.width());
  const Row mu = sum(z) / count;
  const Row sigma = sqrt(sum((z - mu) * (z - mu)) / count + 1e-5);
  return (z - mu) / sigma * s.vector("gain_" + name, z.width()) +
         s.vector("shift_" + name, z.width());
}

/// The new h and c.
std::array<Row, 2> lstm_step(Step& s, const Row& h, const Row& c) {
  const auto [i, f, g, o] = (times(s, "w_ih", s.x(), 4) + times(s, "w_hh", h, 4) +
                             bias(s, "b_ih", 4) + bias(s, "b_hh", 4))
                                .split<4>();
  const Row next = sigmoid(i) * tanh(g) + sigmoid(f) * c;
  return {tanh(next) * sigmoid(o), next};
}

void lstm(Step& s) {
  const Row h = state(s, "h"), c = state(s, "c");
  const auto [new_h, new_c] = lstm_step(s, h, c);
  s.update("h", new_h);
  s.update("c", new_c);
}

void gru(Step& s) {
  const Row h = state(s, "h");
  const auto from_x = (times(s, "w_ih", s.x(), 3) + bias(s, "b_ih", 3)).split<3>();
  const auto from_h = (times(s, "w_hh", h, 3) + bias(s, "b_hh", 3)).split<3>();
  const Row r = sigmoid(from_x[0] + from_h[0]), z = sigmoid(from_x[1] + from_h[1]);
  s.update("h", z * h + (1 - z) * tanh(from_x[2] + r * from_h[2]));
}

void layer_norm_lstm(Step& s) {
  const Row h = state(s, "h"), c = state(s, "c");
  const auto [i, f, g, o] =
      (ln(s, "hh", times(s, "w_hh", h, 4)) + ln(s, "ih", times(s, "w_ih", s.x(), 4))).split<4>();
  const Row next = sigmoid(f) * c + sigmoid(i) * tanh(g);
  s.update("h", sigmoid(o) * tanh(ln(s, "c", next)));
  s.update("c", next);
}

/// As in PyTorch's GRU, z is the share of the old state.
void layer_norm_gru(Step& s) {
  const Row h = state(s, "h");
  const auto [xr, xz, xn] = times(s, "w_ih", s.x(), 3).split<3>();
  const auto [hr, hz, hn] = times(s, "w_hh", h, 3).split<3>();
  const auto [r, z] = (ln(s, "hh", concat({hr, hz})) + ln(s, "ih", concat({xr, xz}))).split<2>();
  const Row candidate = tanh(ln(s, "in", xn) + sigmoid(r) * ln(s, "hn", hn));
  s.update("h", sigmoid(z) * h + (1 - sigmoid(z)) * candidate);
}

void zoneout_lstm(Step& s) {
  const Row h = state(s, "h"), c = state(s, "c");
  const Row dh = detach(s.step_input("keep_h", s.hidden_size()));
  const Row dc = detach(s.step_input("keep_c", s.hidden_size()));
  const auto [new_h, new_c] = lstm_step(s, h, c);
  s.update("h", new_h + dh * (h - new_h));
  s.update("c", new_c + dc * (c - new_c));
}

void variational_dropout_lstm(Step& s) {
  const Row h = state(s, "h"), c = state(s, "c");
  const auto [new_h, new_c] =
      lstm_step(s, h * detach(s.sequence_input("mask", s.hidden_size())), c);
  s.update("h", new_h);
  s.update("c", new_c);
}

/// In oneDNN's form.
void augru(Step& s) {
  const Row h = state(s, "h");
  const auto from_x = (times(s, "w_ih", s.x(), 3) + bias(s, "b_ih", 3)).split<3>();
  const auto from_h = times(s, "w_hh", h, 2).split<2>();
  const Row u = (1 - s.step_input("attention", 1)) * sigmoid(from_x[0] + from_h[0]);
  const Row r = sigmoid(from_x[1] + from_h[1]);
  s.update("h", u * h + (1 - u) * tanh(from_x[2] + times(s, "w_hn", r * h, 1)));
}

void min_gru(Step& s) {
  const Row h = state(s, "h");
  const auto [z, candidate] = (times(s, "w_ih", s.x(), 2) + bias(s, "b_ih", 2)).split<2>();
  s.update("h", h + sigmoid(z) * (candidate - h));
}

void min_lstm(Step& s) {
  const Row h = state(s, "h");
  const auto gates = (times(s, "w_ih", s.x(), 3) + bias(s, "b_ih", 3)).split<3>();
  const Row f = sigmoid(gates[0]), i = sigmoid(gates[1]);
  s.update("h", f / (f + i) * h + i / (f + i) * gates[2]);
}

void sru(Step& s) {
  state(s, "h");
  const Row c = state(s, "c"), x = s.x();
  const auto [f, r] =
      sigmoid(times(s, "w_ih", x, 2) + bias(s, "v", 2) * concat({c, c}) + bias(s, "b_ih", 2))
          .split<2>();
  const Row next = f * c + (1 - f) * times(s, "w_n", x, 1);
  s.update("h", r * next + (1 - r) * (x.width() == c.width() ? x : times(s, "w_x", x, 1)));
  s.update("c", next);
}

void indrnn(Step& s) {
  const Row h = state(s, "h");
  s.update("h", max(times(s, "w_ih", s.x(), 1) + bias(s, "u", 1) * h + bias(s, "b_ih", 1), 0));
}

void ligru(Step& s) {
  const Row h = state(s, "h");
  const auto from_x = ln(s, "ih", times(s, "w_ih", s.x(), 2)).split<2>();
  const auto from_h = times(s, "w_hh", h, 2).split<2>();
  const Row z = sigmoid(from_x[1] + from_h[1]);
  s.update("h", z * h + (1 - z) * max(from_x[0] + from_h[0], 0));
}

/// Those of i, f, z and o.
std::array<Row, 4> slstm_preactivations(Step& s, const Row& h, Index heads) {
  std::vector<Row> from_h;
  for (const char* name : {"w_hi", "w_hf", "w_hz", "w_ho"})
    from_h.push_back(s.product(name, h, s.hidden_size(), heads));
  return (times(s, "w_ih", s.x(), 4) + concat(from_h) + bias(s, "b_ih", 4)).split<4>();
}

/// The paper's stabilised form. The first step, the bound on f' and that on n are FlashRNN's.
Equations slstm(Index heads) {
  return [heads](Step& s) {
    const Row h = state(s, "h"), c = state(s, "c"), n = state(s, "n"), m = state(s, "m");
    const auto [log_i, f, z, o] = slstm_preactivations(s, h, heads);
    const Row log_f = log(sigmoid(f));
    const Row next_m = select(n > 0, max(log_f + m, log_i), log_i);
    const Row i_prime = exp(log_i - next_m), f_prime = min(exp(log_f + m - next_m), 1);
    const Row next_c = f_prime * c + i_prime * tanh(z), next_n = max(f_prime * n + i_prime, 1);
    s.update("h", sigmoid(o) * (next_c / next_n));
    s.update("c", next_c);
    s.update("n", next_n);
    s.update("m", next_m);
  };
}

}  // namespace

void plain_slstm(Step& s) {
  const Row h = state(s, "h"), c = state(s, "c"), n = state(s, "n"), m = state(s, "m");
  const auto [i, f, z, o] = slstm_preactivations(s, h, 1);
  const Row next_c = sigmoid(f) * c + exp(i) * tanh(z), next_n = sigmoid(f) * n + exp(i);
  s.update("h", sigmoid(o) * next_c / next_n);
  s.update("c", next_c);
  s.update("n", next_n);
  s.update("m", m);
}

const std::vector<Published>& published_cells() {
  static const std::vector<Published> all = {
      {"lstm", cells::lstm, lstm},
      {"gru", cells::gru, gru},
      {"layer_norm_lstm", cells::layer_norm_lstm, layer_norm_lstm},
      {"layer_norm_gru", cells::layer_norm_gru, layer_norm_gru},
      {"zoneout_lstm", cells::zoneout_lstm, zoneout_lstm},
      {"variational_dropout_lstm", cells::variational_dropout_lstm, variational_dropout_lstm},
      {"augru", cells::augru, augru},
      {"min_gru", cells::min_gru, min_gru},
      {"min_lstm", cells::min_lstm, min_lstm},
      {"sru", cells::sru, sru},
      {"indrnn", cells::indrnn, indrnn},
      {"ligru", cells::ligru, ligru},
      {"slstm", cells::slstm(), slstm(1)},
      {"slstm_3_heads", cells::slstm(3), slstm(3)}};
  return all;
}

const Published& published_cell(const std::string& name) {
  for (const Published& cell : published_cells()) {
    if (cell.name == name) return cell;
  }
  throw std::logic_error("no such cell: " + name);
}

Case case_of(const Published& cell, Config sizes, const Batch& batch) {
  const Status status = CustomCell::define(sizes, cell.definition);
  if (!status.ok()) throw std::logic_error(status.message());
  return case_of(sizes, cell.equations, batch);
}

}  // namespace rnnkit::test::dual
