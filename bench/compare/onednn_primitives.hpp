// oneDNN's RNN primitives behind one signature, whatever the cell.
#pragma once

#include <dnnl.hpp>

#include "shapes.hpp"

namespace bench {

/// The tensors of a primitive, or their gradients.
struct RnnDescs {
  dnnl::memory::desc x, h, c, w_ih, w_hh, bias, y;
};

class RnnPrimitives {
 public:
  RnnPrimitives(const dnnl::engine& engine, const Shape& shape, const RnnDescs& descs)
      : engine_(engine),
        cell_(shape.config.cell),
        activation_(cell_ == rnnkit::Cell::kRnnRelu ? dnnl::algorithm::eltwise_relu
                                                    : dnnl::algorithm::eltwise_tanh),
        direction_(shape.directions() == 2 ? dnnl::rnn_direction::bidirectional_concat
                                           : dnnl::rnn_direction::unidirectional_left2right),
        descs_(descs) {
    attributes_.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  }

  dnnl::primitive_desc forward(dnnl::prop_kind kind) const {
    if (cell_ == rnnkit::Cell::kLstm) return lstm(kind);
    if (cell_ == rnnkit::Cell::kGru) return gru(kind);
    return vanilla(kind);
  }

  dnnl::primitive_desc backward(const RnnDescs& gradients) const {
    constexpr auto kKind = dnnl::prop_kind::backward;
    constexpr auto kHint = dnnl::prop_kind::forward_training;
    const auto& [x, h, c, w_ih, w_hh, bias, y] = descs_;
    const auto& [dx, dh, dc, dw_ih, dw_hh, dbias, dy] = gradients;
    if (cell_ == rnnkit::Cell::kLstm) {
      return dnnl::lstm_backward::primitive_desc(engine_, kKind, direction_, x, h, c, w_ih, w_hh,
                                                 bias, y, h, c, dx, dh, dc, dw_ih, dw_hh, dbias, dy,
                                                 dh, dc, lstm(kHint), attributes_);
    }
    if (cell_ == rnnkit::Cell::kGru) {
      return dnnl::lbr_gru_backward::primitive_desc(engine_, kKind, direction_, x, h, w_ih, w_hh,
                                                    bias, y, h, dx, dh, dw_ih, dw_hh, dbias, dy, dh,
                                                    gru(kHint), attributes_);
    }
    return dnnl::vanilla_rnn_backward::primitive_desc(engine_, kKind, activation_, direction_, x, h,
                                                      w_ih, w_hh, bias, y, h, dx, dh, dw_ih, dw_hh,
                                                      dbias, dy, dh, vanilla(kHint), attributes_);
  }

 private:
  dnnl::lstm_forward::primitive_desc lstm(dnnl::prop_kind kind) const {
    const auto& [x, h, c, w_ih, w_hh, bias, y] = descs_;
    return {engine_, kind, direction_, x, h, c, w_ih, w_hh, bias, y, h, c, attributes_};
  }

  dnnl::lbr_gru_forward::primitive_desc gru(dnnl::prop_kind kind) const {
    const auto& [x, h, c, w_ih, w_hh, bias, y] = descs_;
    return {engine_, kind, direction_, x, h, w_ih, w_hh, bias, y, h, attributes_};
  }

  dnnl::vanilla_rnn_forward::primitive_desc vanilla(dnnl::prop_kind kind) const {
    const auto& [x, h, c, w_ih, w_hh, bias, y] = descs_;
    return {engine_, kind, activation_, direction_, x, h, w_ih, w_hh, bias, y, h, attributes_};
  }

  const dnnl::engine& engine_;
  rnnkit::Cell cell_;
  dnnl::algorithm activation_;
  dnnl::rnn_direction direction_;
  RnnDescs descs_;
  dnnl::primitive_attr attributes_;
};

}  // namespace bench
