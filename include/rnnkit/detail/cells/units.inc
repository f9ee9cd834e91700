// What a cell's equations see of one register of units. It hides all addressing, so that a cell's
// file holds only its maths.

/// What both passes have.
template <class T, class Args>
struct Units {
  const Args& args;
  Index row;
  Index unit;

  RNNKIT_INLINE Vec<T> old_h() const { return at(args.old_h); }
  RNNKIT_INLINE Vec<T> output() const { return at(args.output); }
  RNNKIT_INLINE Vec<T> vector(Index which) const {
    return load_up_to(args.vectors + which * args.all_units + unit, args.all_units - unit);
  }

  RNNKIT_INLINE Vec<T> at(Matrix<const T> matrix) const { return load(matrix.row(row) + unit); }
  RNNKIT_INLINE void set(Matrix<T> matrix, Vec<T> value) const {
    store(matrix.row(row) + unit, value);
  }
  RNNKIT_INLINE auto* saved_at(Index which) const {
    // The reserve is far larger than L2, and its rows too far apart for the hardware to follow.
    constexpr Index kRowsAhead = 3;
    auto* const place = args.saved.row(row) + which * whole_lines<T>(args.all_units) + unit;
    prefetch(place, kRowsAhead * args.saved.stride * Index{sizeof(T)});
    return place;
  }
};

template <class T>
struct ForwardUnits : Units<T, ForwardArgs<T>> {
  using Units<T, ForwardArgs<T>>::args;

  const T* inputs;  ///< Of the first gate.
  const T* recurrents;
  Index gate_stride;

  RNNKIT_INLINE Vec<T> input(Index gate) const { return load(inputs + gate * gate_stride); }
  RNNKIT_INLINE Vec<T> recurrent(Index gate) const { return load(recurrents + gate * gate_stride); }
  RNNKIT_INLINE Vec<T> preactivation(Index gate) const { return input(gate) + recurrent(gate); }

  /// The first state after h; or in a cell that has none, the scratch.
  RNNKIT_INLINE Vec<T> state() const { return this->at(args.states); }
  RNNKIT_INLINE void set_state(Vec<T> value) const { this->set(args.states, value); }
  RNNKIT_INLINE void set_output(Vec<T> value) const { this->set(args.output, value); }

  RNNKIT_INLINE void save(Index which, Vec<T> value) const {
    if (args.saved.data) store(this->saved_at(which), value);
  }
};

template <class T>
struct BackwardUnits : Units<T, BackwardArgs<T>> {
  using Units<T, BackwardArgs<T>>::args;

  RNNKIT_INLINE Vec<T> saved(Index which) const { return load(this->saved_at(which)); }
  RNNKIT_INLINE Vec<T> d_output() const {
    return args.is_last_stage ? this->at(args.d_output) + dh() : this->at(args.d_output);
  }
  RNNKIT_INLINE Vec<T> dh() const { return this->at(args.dh); }
  RNNKIT_INLINE Vec<T> d_state() const { return this->at(args.d_states); }

  RNNKIT_INLINE void set_dh(Vec<T> value) const { this->set(args.dh, value); }
  RNNKIT_INLINE void set_d_state(Vec<T> value) const { this->set(args.d_states, value); }

  /// Of the input product, and of any product that is simply added to it.
  RNNKIT_INLINE void set_grad(Index gate, Vec<T> value) const { set_grad_at(0, gate, value); }
  RNNKIT_INLINE void set_recurrent_grad(Index gate, Vec<T> value) const {
    set_grad_at(args.first_recurrent_grad, gate, value);
  }
  RNNKIT_INLINE void set_vector_grad(Index which, Vec<T> value) const {
    set_grad_at(args.first_vector_grad, which, value);
  }

  RNNKIT_INLINE void set_grad_at(Index first, Index gate, Vec<T> value) const {
    T* const grads = args.grads.row(this->row) + first + gate * args.all_units;
    store_up_to(grads + this->unit, value, args.all_units - this->unit);
  }
};
