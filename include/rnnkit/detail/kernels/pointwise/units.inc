// What a cell's equations see of one register of units. It hides all addressing, so that a cell's
// file holds only its maths.

/// What both ways have.
template <class T, class Arguments>
struct Units {
  const Arguments& all;
  Index row;
  Index unit;

  RNNKIT_INLINE Vec<T> old_h() const { return load(all.old_h.row(row) + unit); }
  RNNKIT_INLINE Vec<T> peephole(Index gate) const {
    return load_up_to(all.peephole + gate * all.all_units + unit, all.all_units - unit);
  }
  RNNKIT_INLINE auto* saved_at(Index which) const {
    // The reserve is far larger than L2, and its rows too far apart for the hardware to follow.
    constexpr Index kRowsAhead = 3;
    auto* const place = all.saved.row(row) + which * whole_panels<T>(all.all_units) + unit;
    prefetch(place, kRowsAhead * all.saved.stride * Index{sizeof(T)});
    return place;
  }
};

template <class T>
struct ForwardUnits : Units<T, ForwardPointwise<T>> {
  using Units<T, ForwardPointwise<T>>::all;
  using Units<T, ForwardPointwise<T>>::row;
  using Units<T, ForwardPointwise<T>>::unit;

  const T* input_sums;  ///< Of the first gate.
  const T* stage_sums;
  Index gate_stride;

  RNNKIT_INLINE Vec<T> input_sum(Index gate) const { return load(input_sums + gate * gate_stride); }
  RNNKIT_INLINE Vec<T> stage_sum(Index gate) const { return load(stage_sums + gate * gate_stride); }

  RNNKIT_INLINE Vec<T> sum(Index gate) const { return input_sum(gate) + stage_sum(gate); }
  RNNKIT_INLINE Vec<T> c() const { return load(all.c.row(row) + unit); }

  RNNKIT_INLINE void set_output(Vec<T> value) const { store(all.output.row(row) + unit, value); }
  RNNKIT_INLINE void set_c(Vec<T> value) const { store(all.c.row(row) + unit, value); }

  /// A value for the same stage's `finish`. It waits where the output will go.
  RNNKIT_INLINE void park(Vec<T> value) const { set_output(value); }
  RNNKIT_INLINE Vec<T> parked() const { return load(all.output.row(row) + unit); }

  /// A value for the next stage of a cell that has no c, in whose place it waits.
  RNNKIT_INLINE void pass_on(Vec<T> value) const { set_c(value); }
  RNNKIT_INLINE Vec<T> passed_on() const { return c(); }

  RNNKIT_INLINE void save(Index which, Vec<T> value) const {
    if (all.saved.data) store(this->saved_at(which), value);
  }
};

template <class T>
struct BackwardUnits : Units<T, BackwardPointwise<T>> {
  using Units<T, BackwardPointwise<T>>::all;
  using Units<T, BackwardPointwise<T>>::row;
  using Units<T, BackwardPointwise<T>>::unit;

  RNNKIT_INLINE Vec<T> saved(Index which) const { return load(this->saved_at(which)); }
  RNNKIT_INLINE Vec<T> d_output() const {
    const Vec<T> given = load(all.d_output.row(row) + unit);
    return all.is_last_stage ? given + load(all.dh.row(row) + unit) : given;
  }
  RNNKIT_INLINE Vec<T> dc() const { return load(all.dc.row(row) + unit); }
  RNNKIT_INLINE Vec<T> bypass() const { return load(all.dh.row(row) + unit); }

  RNNKIT_INLINE void set_bypass(Vec<T> value) const { store(all.dh.row(row) + unit, value); }
  RNNKIT_INLINE void set_old_dc(Vec<T> value) const { store(all.dc.row(row) + unit, value); }
  RNNKIT_INLINE void set_delta(Index gate, Vec<T> value) const {
    store_up_to(all.deltas.row(row) + gate * all.all_units + unit, value, all.all_units - unit);
  }
};
