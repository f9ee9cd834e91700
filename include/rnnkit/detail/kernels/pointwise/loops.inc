// The loops that apply a stage's equations to one register of units after another.

/// The forward equations of a stage come in one part or two. Where one activation feeds another,
/// the second would wait in the CPU's scheduler and keep out the work of the next units. So it goes
/// in a second part, `finish`, which has a loop of its own.
enum class Part { kForward, kFinish };

template <class Equations, class Options, class = void>
inline constexpr bool kHasFinish = false;
template <class Equations, class Options>
inline constexpr bool
    kHasFinish<Equations, Options, std::void_t<decltype(&Equations::template finish<Options>)>> =
        true;

template <Part Which, class Equations, class T, class Options>
RNNKIT_INLINE void for_each_register(const ForwardPointwise<T>& all, const Options& options) {
  const Index input_gates = all.input_gates;
  const Index stage_gates = all.stage_gates;
  for (Index row = 0; row < all.rows; ++row) {
    const T* input_sums = all.input_sums.row(row) + all.units.begin * input_gates;
    const T* stage_sums = all.stage_sums.row(row);
    for (Index block = all.units.begin; block < all.units.end; block += kPanelWidth<T>) {
      const Index width = block_width<T>(block, all.all_units);
      for (Index lane = 0; lane < width; lane += kLanes<T>) {
        const ForwardUnits<T> at = {
            {all, row, block + lane}, input_sums + lane, stage_sums + lane, width};
        if constexpr (Which == Part::kForward) Equations::forward(at, options);
        if constexpr (Which == Part::kFinish) Equations::finish(at, options);
      }
      input_sums += kPanelWidth<T> * input_gates;
      stage_sums += kPanelWidth<T> * stage_gates;
    }
  }
}

template <class T, class Equations, class Options>
void forward_pointwise(const ForwardPointwise<T>& all) {
  const Options options = Options::of(all);
  for_each_register<Part::kForward, Equations>(all, options);
  if constexpr (kHasFinish<Equations, Options>)
    for_each_register<Part::kFinish, Equations>(all, options);
}

template <class T, class Equations, class Options>
void backward_pointwise(const BackwardPointwise<T>& all) {
  const Options options = Options::of(all);
  for (Index row = 0; row < all.rows; ++row) {
    for (Index unit = all.units.begin; unit < all.units.end; unit += kLanes<T>) {
      Equations::backward({{all, row, unit}}, options);
    }
  }
}

template <class T, class Equations, class Options>
inline constexpr StageFunctions<T> kFunctions = {forward_pointwise<T, Equations, Options>,
                                                 backward_pointwise<T, Equations, Options>};

template <class T, class Options>
inline constexpr StageFunctions<T> kFunctions<T, void, Options> = {};

/// The equations of a cell's stages, in the order of StagePlace.
template <class Only, class First = void, class Second = void>
struct Stages {
  template <class T, Cell Which, class P = Plain<T, Which>, class G = General<T>>
  static constexpr CellFunctions<T> functions() {
    return {{kFunctions<T, Only, P>, kFunctions<T, First, P>, kFunctions<T, Second, P>},
            {kFunctions<T, Only, G>, kFunctions<T, First, G>, kFunctions<T, Second, G>}};
  }
};

/// Each cell's file defines it as its Stages.
template <class T, Cell Which>
struct EquationsOf;
