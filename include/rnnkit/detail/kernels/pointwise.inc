// The loops that apply a cell's equations to one register of units after another. They hide all
// addressing, so that a cell's file holds only its maths.

/// What a cell sees of one register of units, going forward.
template <class T>
struct ForwardUnits {
  const ForwardPointwise<T>& all;
  Index row;
  Index unit;
  Index block;        ///< The first unit of the block.
  Index gate_stride;  ///< The width of the block.
  Index gates;

  RNNKIT_INLINE Vec<T> input_sum(Index gate) const {
    return load(all.input_sums.row(row) + column(block, gate));
  }
  RNNKIT_INLINE Vec<T> recurrent_sum(Index gate) const {
    return load(all.recurrent_sums.row(row) + column(block - all.units.begin, gate));
  }
  RNNKIT_INLINE Vec<T> sum(Index gate) const { return input_sum(gate) + recurrent_sum(gate); }
  RNNKIT_INLINE Vec<T> old_h() const { return load(all.old_h.row(row) + unit); }
  RNNKIT_INLINE Vec<T> old_c() const { return load(all.c.row(row) + unit); }

  RNNKIT_INLINE void set_h(Vec<T> value) const { store(all.h.row(row) + unit, value); }
  RNNKIT_INLINE void set_c(Vec<T> value) const { store(all.c.row(row) + unit, value); }
  RNNKIT_INLINE void save(Index slot, Vec<T> value) const {
    if (!all.saved.data) return;
    store(all.saved.row(row) + slot * whole_panels<T>(all.all_units) + unit, value);
  }

  RNNKIT_INLINE Index column(Index first_unit, Index gate) const {
    return first_unit * gates + gate * gate_stride + (unit - block);
  }
};

template <class T>
struct BackwardUnits {
  const BackwardPointwise<T>& all;
  Index row;
  Index unit;

  RNNKIT_INLINE Vec<T> saved(Index slot) const {
    return load(all.saved.row(row) + slot * whole_panels<T>(all.all_units) + unit);
  }
  RNNKIT_INLINE Vec<T> old_h() const { return load(all.old_h.row(row) + unit); }
  RNNKIT_INLINE Vec<T> dh() const {
    return load(all.dy.row(row) + unit) + load(all.dh.row(row) + unit);
  }
  RNNKIT_INLINE Vec<T> dc() const { return load(all.dc.row(row) + unit); }

  RNNKIT_INLINE void set_bypass(Vec<T> value) const { store(all.dh.row(row) + unit, value); }
  RNNKIT_INLINE void set_old_dc(Vec<T> value) const { store(all.dc.row(row) + unit, value); }
  RNNKIT_INLINE void set_delta(Index gate, Vec<T> value) const {
    store_up_to(all.deltas.row(row) + gate * all.all_units + unit, value, all.all_units - unit);
  }
};

template <class T, class Cell>
void forward_pointwise(const ForwardPointwise<T>& all) {
  for (Index row = 0; row < all.rows; ++row) {
    for (Index unit = all.units.begin; unit < all.units.end; unit += kLanes<T>) {
      const Index block = unit & -kPanelWidth<T>;
      Cell::forward({all, row, unit, block, block_width<T>(block, all.all_units), Cell::kGates});
    }
  }
}

template <class T, class Cell>
void backward_pointwise(const BackwardPointwise<T>& all) {
  for (Index row = 0; row < all.rows; ++row) {
    for (Index unit = all.units.begin; unit < all.units.end; unit += kLanes<T>) {
      Cell::backward({all, row, unit});
    }
  }
}

template <class T, class Cell>
inline constexpr CellFunctions<T> kFunctions = {forward_pointwise<T, Cell>,
                                                backward_pointwise<T, Cell>};
