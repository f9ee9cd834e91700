// Rounding a row of the left operand for a product with int8 panels:
//
//   left(k) = unit * multiplier(k / 2) * byte(k)
//
// AVX2 multiplies bytes by adding two neighbouring terms in 16 bits, where they can saturate, and
// then widens them through a second multiplication. That one is free to scale. So each pair of
// neighbours has the least whole multiplier that keeps its two bytes' sum within 128. Weights are
// stored as at most 255, so no pair of terms exceeds 255 * 128, and every sum is exact. A pair of
// small values also keeps more of its bits than it would on the scale of the row's largest.

/// A rounded row is a LeftQuad for every four values, and then this, in an array of floats.
struct RowScale {
  float unit;           ///< NaN if the row was not finite.
  std::int32_t excess;  ///< What the weights' stored zero adds to every sum.
};

/// The floats that so many LeftQuads take.
constexpr Index quads_room(Index quads) { return quads * Index{sizeof(LeftQuad) / sizeof(float)}; }

/// Likewise for a row of `depth` values, which are written in whole registers.
constexpr Index rounded_row_room(Index depth) {
  return quads_room(whole_panels<float>(depth) / kQuad) + Index{sizeof(RowScale) / sizeof(float)};
}

template <class T>
RNNKIT_INLINE T largest_magnitude(const T* from, Index count) {
  Vec<T> so_far = splat(T{0});
  for (Index k = 0; k < count; k += kLanes<T>)
    so_far = at_least(so_far, magnitude(load_up_to(from + k, count - k)));
  T lanes[kLanes<T>];
  store(lanes, so_far);
  T largest = 0;
  RNNKIT_UNROLL
  for (const T lane : lanes) largest = lane > largest ? lane : largest;
  return largest;
}

template <class T>
RNNKIT_INLINE T sum_of_lanes(Vec<T> vector) {
  T lanes[kLanes<T>];
  store(lanes, vector);
  T sum = 0;
  RNNKIT_UNROLL
  for (const T lane : lanes) sum += lane;
  return sum;
}

/// Zero from `count` on. An fma, so that no compiler fuses it with a sum in one lane of a pair.
template <class T>
RNNKIT_INLINE Vec<T> load_scaled(const T* from, Index k, Index count, Vec<T> factor) {
  return fma(load_up_to(from + k, count - k), factor, splat(T{0}));
}

template <class T>
RNNKIT_INLINE void quantise(const T* from, Index count, T* to) {
  // A pair's reach, in bytes, leaves room for both to round up. It is even, so that the row's
  // largest value is held exactly, alone or beside its equal.
  constexpr T kReach = 126;
  // Rounding goes up after adding this, but not for an error in the last bit.
  constexpr T kAlmostHalf = T{63} / 128;
  // Finer units would be lost in the weights' own error.
  constexpr T kLargestInUnits = 8 * kReach;
  constexpr T kLeastScalable = kLargestInUnits * std::numeric_limits<T>::min();
  const T largest = largest_magnitude(from, count);
  const Vec<T> per_unit = splat(largest > kLeastScalable ? kLargestInUnits / largest : 0);

  Vec<T> total = splat(T{0});
  for (Index k = 0; k < round_up(count, kQuad); k += kLanes<T>) {
    const Vec<T> units = load_scaled(from, k, count, per_unit);
    const Vec<T> others =
        kLanes<T> > 1 ? swap_neighbours(units) : load_scaled(from, k ^ 1, count, per_unit);
    const Vec<T> reach =
        at_least(at_least(magnitude(units), magnitude(others)), magnitude(units + others));
    const Vec<T> multipliers =
        at_least(splat(T{1}), round(fma(reach, splat(1 / kReach), splat(kAlmostHalf))));
    const Vec<T> bytes = round(units / multipliers);
    store_quads(reinterpret_cast<LeftQuad*>(to), k, bytes, multipliers);
    total = fma(bytes, multipliers, total);
  }
  const T sum = sum_of_lanes<T>(total);  // NaN if a value was NaN or infinite.
  const bool is_valid = is_finite(sum);
  const RowScale scale = {is_valid ? largest / kLargestInUnits : sum,
                          is_valid ? kInt8Zero * static_cast<std::int32_t>(sum) : 0};
  std::memcpy(to + quads_room(ceil_div(count, kQuad)), &scale, sizeof scale);
}
