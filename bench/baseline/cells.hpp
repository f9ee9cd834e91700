// The baseline's gate maths, for one step of one sequence. The equations are PyTorch's.
#pragma once

#include <Eigen/Core>

namespace bench::baseline {

using Vector = Eigen::Map<Eigen::ArrayXf>;

/// Where one step of one sequence keeps its values. Gates lie one after another, H values each.
struct Step {
  Eigen::Index hidden_size;
  float* gates;      ///< Pre-activations, which forward turns into activations.
  float* recurrent;  ///< GRU: R h + b, which backward turns into its gradient.
  float* h_before;
  float* h;
  float* c_before;
  float* c;

  Vector at(float* values, Eigen::Index gate = 0) const {
    return {values + gate * hidden_size, hidden_size};
  }
};

struct StepGrads {
  float* gates;  ///< Receives the gradient of the pre-activations.
  float* h;      ///< Holds dh. A GRU leaves the part that reaches h_before past the product.
  float* c;      ///< Holds dc, and receives that of c_before.
};

struct Lstm {
  static constexpr bool kHasCellState = true;
  static constexpr bool kSeparateRecurrent = false;

  static void forward(const Step& s) {
    Vector i = s.at(s.gates, 0), f = s.at(s.gates, 1), g = s.at(s.gates, 2), o = s.at(s.gates, 3);
    i = i.logistic();
    f = f.logistic();
    g = g.tanh();
    o = o.logistic();
    s.at(s.c) = f * s.at(s.c_before) + i * g;
    s.at(s.h) = o * s.at(s.c).tanh();
  }

  static void backward(const Step& s, const StepGrads& d) {
    Vector i = s.at(s.gates, 0), f = s.at(s.gates, 1), g = s.at(s.gates, 2), o = s.at(s.gates, 3);
    Vector dh = s.at(d.h), dc = s.at(d.c);
    Vector tanh_c = s.at(d.gates, 3);  // Borrowed until the output gate's gradient is known.
    tanh_c = s.at(s.c).tanh();
    dc += dh * o * (1 - tanh_c.square());
    s.at(d.gates, 0) = dc * g * i * (1 - i);
    s.at(d.gates, 1) = dc * s.at(s.c_before) * f * (1 - f);
    s.at(d.gates, 2) = dc * i * (1 - g.square());
    s.at(d.gates, 3) = dh * tanh_c * o * (1 - o);
    dc *= f;
  }
};

struct Gru {
  static constexpr bool kHasCellState = false;
  static constexpr bool kSeparateRecurrent = true;

  static void forward(const Step& s) {
    Vector r = s.at(s.gates, 0), z = s.at(s.gates, 1), n = s.at(s.gates, 2);
    r = (r + s.at(s.recurrent, 0)).logistic();
    z = (z + s.at(s.recurrent, 1)).logistic();
    n = (n + r * s.at(s.recurrent, 2)).tanh();
    s.at(s.h) = n + z * (s.at(s.h_before) - n);
  }

  static void backward(const Step& s, const StepGrads& d) {
    Vector r = s.at(s.gates, 0), z = s.at(s.gates, 1), n = s.at(s.gates, 2);
    Vector dr = s.at(d.gates, 0), dz = s.at(d.gates, 1), dn = s.at(d.gates, 2), dh = s.at(d.h);
    dn = dh * (1 - z) * (1 - n.square());
    dz = dh * (s.at(s.h_before) - n) * z * (1 - z);
    dr = dn * s.at(s.recurrent, 2) * r * (1 - r);
    s.at(s.recurrent, 0) = dr;
    s.at(s.recurrent, 1) = dz;
    s.at(s.recurrent, 2) = dn * r;
    dh *= z;
  }
};

template <bool kRelu>
struct Vanilla {
  static constexpr bool kHasCellState = false;
  static constexpr bool kSeparateRecurrent = false;

  static void forward(const Step& s) {
    if constexpr (kRelu) {
      s.at(s.h) = s.at(s.gates).max(0.0F);
    } else {
      s.at(s.h) = s.at(s.gates).tanh();
    }
  }

  static void backward(const Step& s, const StepGrads& d) {
    if constexpr (kRelu) {
      s.at(d.gates) = s.at(d.h) * (s.at(s.h) > 0.0F).template cast<float>();
    } else {
      s.at(d.gates) = s.at(d.h) * (1 - s.at(s.h).square());
    }
  }
};

}  // namespace bench::baseline
