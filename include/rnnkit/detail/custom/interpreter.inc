// Running a function of a custom cell. Each instruction is one loop over a block of rows that stays
// in L1, so choosing it costs little. Values pass between instructions through memory, where no
// compiler can fuse or reorder them: the bits are the same for any rows and registers.

#include "rnnkit/detail/custom/functions.inc"

template <Op Which, class T>
RNNKIT_INLINE Vec<T> apply(const Vec<T>* v, [[maybe_unused]] const ActivationOptions<T>& options) {
  if constexpr (Which == Op::kAdd) return v[0] + v[1];
  if constexpr (Which == Op::kSubtract) return v[0] - v[1];
  if constexpr (Which == Op::kMultiply) return v[0] * v[1];
  if constexpr (Which == Op::kDivide) return v[0] / v[1];
  if constexpr (Which == Op::kMultiplyAdd) return fma(v[0], v[1], v[2]);
  // These keep a NaN in either operand.
  if constexpr (Which == Op::kMin) return select_le(v[1], v[1], min(v[0], v[1]), v[1]);
  if constexpr (Which == Op::kMax) return select_le(v[1], v[1], max(v[0], v[1]), v[1]);
  if constexpr (Which == Op::kSelect) return select_le(v[0], v[1], v[2], v[3]);
  if constexpr (Which == Op::kExp) return exponential<T>(v[0]);
  if constexpr (Which == Op::kLog) return logarithm<T>(v[0]);
  if constexpr (Which == Op::kSqrt) return sqrt(v[0]);
  if constexpr (Which == Op::kSigmoid) return Sigmoid<T>{}(v[0]).value;
  if constexpr (Which == Op::kTanh) return Tanh<T>{}(v[0]).value;
  if constexpr (Which == Op::kSin) return sine<false, T>(v[0]);
  if constexpr (Which == Op::kCos) return sine<true, T>(v[0]);
  if constexpr (Which == Op::kErf) return error_function<T>(v[0]);
  if constexpr (Which == Op::kActivation) return OnnxActivation<T>{options}(v[0]).value;
  if constexpr (Which == Op::kSigmoidGrad) return v[0] * Sigmoid<T>{}.from_saved(v[1]).derivative;
  if constexpr (Which == Op::kTanhGrad) return v[0] * Tanh<T>{}.from_saved(v[1]).derivative;
  if constexpr (Which == Op::kActivationGrad)
    return v[0] * OnnxActivation<T>{options}(v[1]).derivative;
  return v[0];
}

// Where they are written out lane by lane, these are too long to inline in every instruction.
template <class T>
RNNKIT_NOINLINE void load_tail(const T* from, Index count, Vec<T>& value) {
  value = load_first(from, count);
}
template <class T>
RNNKIT_NOINLINE void store_tail(T* to, const Vec<T>& value, Index count) {
  store_first(to, value, count);
}

/// One row of an operand.
template <class T>
struct Source {
  RNNKIT_INLINE Vec<T> at(Index column) const { return load(data + (column & mask)); }
  /// A register of the row, with zero from `width` on.
  RNNKIT_INLINE Vec<T> up_to(Index column, Index width) const {
    if (column + kLanes<T> <= width) return at(column);
    Vec<T> value = splat(T{0});
    if (column < width) load_tail(data + (column & mask), width - column, value);
    return value;
  }

  const T* data;
  Index mask;
};

template <class T>
RNNKIT_INLINE Source<T> source(const Operand& operand, const Spaces<T>& spaces, Index row) {
  return {spaces.at(operand.place).row(row), operand.mask};
}

template <class T>
RNNKIT_INLINE void store_at(T* row, Index column, Index width, Vec<T> value) {
  column + kLanes<T> <= width ? store(row + column, value)
                              : store_tail(row + column, value, width - column);
}

template <Op Which, class T>
RNNKIT_NOINLINE void elementwise(const Instruction& instruction, const Spaces<T>& spaces,
                                 Index rows) {
  constexpr int kOperands = traits_of(Which).operands;
  ActivationOptions<T> options = {};
  if constexpr (Which == Op::kActivation || Which == Op::kActivationGrad) {
    const Activation& given = instruction.activation;
    options = {given.kind, static_cast<T>(given.alpha), static_cast<T>(given.beta), {}};
  }
  const Index width = instruction.width;
  const Index whole = width & -Index{kLanes<T>};
  Source<T> from[kOperands];
  Index strides[kOperands];
  RNNKIT_UNROLL
  for (int i = 0; i < kOperands; ++i) {
    from[i] = source(instruction.operands[i], spaces, 0);
    strides[i] = spaces.at(instruction.operands[i].place).stride;
  }
  const Matrix<T> result = spaces.at(instruction.result);

  Vec<T> values[kOperands];
  for (Index row = 0; row < rows; ++row) {
    T* const to = result.row(row);
    for (Index column = 0; column < whole; column += kLanes<T>) {
      RNNKIT_UNROLL
      for (int i = 0; i < kOperands; ++i) values[i] = from[i].at(column);
      store(to + column, apply<Which, T>(values, options));
    }
    RNNKIT_UNROLL
    for (int i = 0; i < kOperands; ++i) from[i].data += strides[i];
  }
  for (Index row = 0; row < rows && whole < width; ++row) {
    Vec<T> tails[kOperands];
    for (int i = 0; i < kOperands; ++i)
      load_tail(spaces.at(instruction.operands[i].place).row(row) + (whole & from[i].mask),
                width - whole, tails[i]);
    store_tail(result.row(row) + whole, apply<Which, T>(tails, options), width - whole);
  }
}

/// What a sum over a row takes of each value a, and of the b beside it.
enum class Summand { kValue, kProduct, kSquaredDeviation };

/// A sum over a row. Its order is the same however wide a register is: it has a partial sum for
/// each value of a few lines, which also hides the latency of the additions.
template <Summand Which, class T>
class RowSum {
 public:
  /// `mean` is what a deviation is from.
  static RNNKIT_INLINE T of(Source<T> a, Source<T> b, T mean, Index width) {
    Vec<T> sums[kVectors];
    RNNKIT_UNROLL
    for (Vec<T>& sum : sums) sum = splat(T{0});
    Index column = 0;
    for (; column + kLines * kLine<T> <= width; column += kLines * kLine<T>) {
      RNNKIT_UNROLL
      for (int v = 0; v < kVectors; ++v)
        add(a.at(column + v * kLanes<T>), b.at(column + v * kLanes<T>), splat(mean), sums[v]);
    }
    RNNKIT_UNROLL
    for (int v = kVectors - 1; v >= kLineVectors<T>; --v)
      sums[v - kLineVectors<T>] = sums[v - kLineVectors<T>] + sums[v];
    for (; column + kLine<T> <= width; column += kLine<T>) {
      RNNKIT_UNROLL
      for (int v = 0; v < kLineVectors<T>; ++v)
        add(a.at(column + v * kLanes<T>), b.at(column + v * kLanes<T>), splat(mean), sums[v]);
    }
    if (column < width) {
      T lanes[kLine<T>];
      RNNKIT_UNROLL
      for (int v = 0; v < kLineVectors<T>; ++v) store(lanes + v * kLanes<T>, sums[v]);
      add_rest(a, b, mean, {column, width}, lanes);
      RNNKIT_UNROLL
      for (int v = 0; v < kLineVectors<T>; ++v) sums[v] = load<T>(lanes + v * kLanes<T>);
    }
    return sum_of_line<T>(sums);
  }

 private:
  static constexpr int kLines = 4;
  static constexpr int kVectors = kLines * kLineVectors<T>;

  static RNNKIT_INLINE void add(Vec<T> a, [[maybe_unused]] Vec<T> b, [[maybe_unused]] Vec<T> mean,
                                Vec<T>& sum) {
    if constexpr (Which == Summand::kValue) sum = sum + a;
    if constexpr (Which == Summand::kProduct) sum = fma(a, b, sum);
    if constexpr (Which == Summand::kSquaredDeviation) sum = fma(a - mean, a - mean, sum);
  }

  /// Adds the last values of a row, which are less than a line.
  static RNNKIT_NOINLINE void add_rest(Source<T> a, Source<T> b, T mean, Range rest, T* lanes) {
    for (Index column = rest.begin; column < rest.end; column += kLanes<T>, lanes += kLanes<T>) {
      Vec<T> sum = load(lanes);
      add(a.up_to(column, rest.end), b.up_to(column, rest.end), splat(mean), sum);
      store_at(lanes, 0, rest.end - column, sum);
    }
  }
};

/// The rows of one instruction. Each function here takes them all, so that their chains of sums,
/// divisions and roots overlap.
template <class T>
struct Rows {
  static constexpr Index kMost = 16;

  Source<T> operand(int which, Index row) const {
    return source(instruction.operands[which], spaces, range.begin + row);
  }
  T* result(Index row) const { return spaces.at(instruction.result).row(range.begin + row); }

  const Instruction& instruction;
  const Spaces<T>& spaces;
  Range range;
};

/// Sets each of `sums`, which for a deviation has the mean beforehand.
template <Summand Which, class T>
RNNKIT_NOINLINE void sum_each(const Rows<T>& rows, T divisor, T* sums) {
  for (Index row = 0; row < rows.range.size(); ++row) {
    sums[row] =
        RowSum<Which, T>::of(rows.operand(0, row), rows.operand(Which == Summand::kProduct, row),
                             sums[row], rows.instruction.width) /
        divisor;
  }
}

/// result = (a - mean + b slope) factor, where b is left out unless it `HasSlope`.
template <bool HasSlope, class T>
RNNKIT_NOINLINE void rescale(const Rows<T>& rows, const T* means, const T* slopes,
                             const T* factors) {
  const Index width = rows.instruction.width;
  for (Index row = 0; row < rows.range.size(); ++row) {
    const Source<T> a = rows.operand(0, row), b = rows.operand(HasSlope, row);
    T* const to = rows.result(row);
    const Vec<T> mean = splat(means[row]), slope = splat(slopes[row]), factor = splat(factors[row]);
    Index column = 0;
    for (; column + kLanes<T> <= width; column += kLanes<T>) {
      const Vec<T> value = a.at(column) - mean;
      store(to + column, (HasSlope ? fma(b.at(column), slope, value) : value) * factor);
    }
    if (column == width) continue;
    const Vec<T> value = a.up_to(column, width) - mean;
    store_tail(to + column, (HasSlope ? fma(b.up_to(column, width), slope, value) : value) * factor,
               width - column);
  }
}

template <class T>
RNNKIT_INLINE void over_some_rows(const Rows<T>& rows) {
  const Index width = rows.instruction.width, count = rows.range.size();
  const Op op = rows.instruction.op;
  T means[Rows<T>::kMost] = {}, slopes[Rows<T>::kMost] = {}, factors[Rows<T>::kMost];
  if (op == Op::kSum || op == Op::kLayerNorm || op == Op::kLayerNormGrad)
    sum_each<Summand::kValue>(rows, static_cast<T>(op == Op::kSum ? 1 : width), means);
  if (op == Op::kLayerNorm || op == Op::kRmsNorm) {
    std::memcpy(factors, means, sizeof means);
    sum_each<Summand::kSquaredDeviation>(rows, static_cast<T>(width), factors);
    const auto epsilon = static_cast<T>(rows.instruction.activation.alpha);
    for (Index row = 0; row < Rows<T>::kMost; row += kLanes<T>)
      store(factors + row, splat(T{1}) / sqrt(load(factors + row) + splat(epsilon)));
    rescale<false>(rows, means, slopes, factors);
    for (Index row = 0; row < count; ++row) rows.result(row)[width] = factors[row];
  } else if (op == Op::kLayerNormGrad || op == Op::kRmsNormGrad) {
    // dx = (g - mean(g) - y mean(g y)) factor, and an RMS norm has no mean(g).
    sum_each<Summand::kProduct>(rows, static_cast<T>(-width), slopes);
    for (Index row = 0; row < count; ++row) factors[row] = rows.operand(1, row).data[width];
    rescale<true>(rows, means, slopes, factors);
  } else {
    for (Index row = 0; row < count; ++row) {
      if (op == Op::kSum) *rows.result(row) = means[row];
      for (int lane = 0; op == Op::kBroadcast && lane < kLine<T>; lane += kLanes<T>)
        store(rows.result(row) + lane, splat(*rows.operand(0, row).data));
    }
  }
}

// Along an axis, a register may run past its own run of values, since the next run is written
// later.

template <class T>
RNNKIT_INLINE void repeat_row(Source<T> a, Index width, Axis axis, T* to) {
  const Index all = width * axis.count;
  for (Index first = 0; first < width && axis.stride == 1; ++first) {
    const Vec<T> value = splat(a.data[first]);
    for (Index column = 0; column < axis.count; column += kLanes<T>)
      store_at(to, first * axis.count + column, all, value);
  }
  for (Index first = 0, run = 0; first < width && axis.stride > 1; first += axis.stride) {
    for (Index copy = 0; copy < axis.count; ++copy, run += axis.stride) {
      for (Index column = 0; column < axis.stride; column += kLanes<T>)
        store_at(to, run + column, all, a.up_to(first + column, width));
    }
  }
}

/// Each lane is one result, and takes its values in order, with kAdd or kMax.
template <Op Which, class T>
RNNKIT_INLINE void reduce_row(Source<T> a, Index width, Axis axis, T* to) {
  const auto [count, stride] = axis;
  const Index all = width / count;
  Index first = 0;
  for (; stride == 1 && (first + kLanes<T> - 1) * count + round_up(count, kLanes<T>) <= width &&
         first + kLanes<T> <= all;
       first += kLanes<T>) {
    Vec<T> both[2] = {splat(T{0}), splat(T{0})};
    for (Index index = 0; index < count; index += kLanes<T>) {
      Vec<T> columns[kLanes<T>];
      load_transposed(Matrix<const T>{a.data + first * count + index, count}, columns);
      RNNKIT_UNROLL
      for (int lane = 0; lane < kLanes<T>; ++lane) {
        both[1] = columns[lane];
        if (index + lane < count) both[0] = index + lane == 0 ? both[1] : apply<Which, T>(both, {});
      }
    }
    store(to + first, both[0]);
  }
  for (; first < all; first += stride) {
    for (Index column = 0; column < stride; column += kLanes<T>) {
      Vec<T> both[2] = {a.up_to(first * count + column, width), splat(T{0})};
      for (Index index = 1; index < count; ++index) {
        both[1] = a.up_to(first * count + index * stride + column, width);
        both[0] = apply<Which, T>(both, {});
      }
      store_at(to, first + column, all, both[0]);
    }
  }
}

template <class T>
RNNKIT_NOINLINE void along_axis(const Instruction& instruction, const Spaces<T>& spaces,
                                Index rows) {
  const Index width = instruction.width;
  const Axis axis = instruction.axis;
  for (Index row = 0; row < rows; ++row) {
    const Source<T> a = {spaces.at(instruction.operands[0].place).row(row), -1};
    T* const to = spaces.at(instruction.result).row(row);
    switch (instruction.op) {
      case Op::kRepeat: repeat_row(a, width, axis, to); break;
      case Op::kReduceSum: reduce_row<Op::kAdd>(a, width, axis, to); break;
      case Op::kReduceMax: reduce_row<Op::kMax>(a, width, axis, to); break;
      default: transpose<T>({a.data, axis.stride}, {to, axis.count}, {axis.count, axis.stride});
    }
  }
}

template <class T>
RNNKIT_NOINLINE void over_rows(const Instruction& instruction, const Spaces<T>& spaces,
                               Index rows) {
  if (has_axis(instruction.op)) return along_axis(instruction, spaces, rows);
  for (Index first = 0; first < rows; first += Rows<T>::kMost)
    over_some_rows<T>({instruction, spaces, Range{0, rows}.block(first, Rows<T>::kMost)});
}

template <class T, std::size_t... Ops>
RNNKIT_INLINE void execute(const Instruction& instruction, const Spaces<T>& spaces, Index rows,
                           std::index_sequence<Ops...> /*elementwise_ops*/) {
  using Loop = void (*)(const Instruction&, const Spaces<T>&, Index);
  static constexpr Loop kLoops[] = {elementwise<static_cast<Op>(Ops), T>..., over_rows<T>};
  kLoops[std::min(static_cast<std::size_t>(instruction.op), sizeof...(Ops))](instruction, spaces,
                                                                             rows);
}

template <class T>
RNNKIT_NOINLINE void interpret(const Program& program, const Spaces<T>& spaces, Range rows) {
  /// A block of rows has about this much scratch, which leaves L1 room for what streams through.
  constexpr Index kBlockValues = (12 << 10) / Index{sizeof(T)};
  const Index size = rows.size() * program.scratch_width <= kBlockValues
                         ? rows.size()
                         : std::max<Index>(kBlockValues / program.scratch_width, 1);
  const bool is_saving = spaces[Space::kSaved].data != nullptr;
  for (Index first = rows.begin; first < rows.end; first += size) {
    Spaces<T> block = spaces;
    for (Matrix<T>& matrix : block.all) matrix = matrix.from(first);
    block[Space::kScratch] = spaces[Space::kScratch].from(rows.begin);
    for (const Instruction* next = program.begin; next != program.end; ++next) {
      if (!is_saving && next->result.space == Space::kSaved) continue;
      execute(*next, block, rows.block(first, size).size(),
              std::make_index_sequence<static_cast<std::size_t>(Op::kBroadcast)>{});
    }
  }
}

template <class T, Function Stage::*Which>
void interpret_stage(const StageArgs<T>& args) {
  interpret(*(args.stage->*Which).program, args.spaces, args.rows);
}

template <class T>
void choose_interpreter(CellKernels<T>& kernels) {
  kernels.forward[kInterpreter] = interpret_stage<T, &Stage::forward>;
  kernels.backward[kInterpreter] = interpret_stage<T, &Stage::backward>;
}
