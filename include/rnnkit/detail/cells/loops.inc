// The loops that apply a stage's equations to one register of units after another.

/// The forward equations of a stage come in one part or two. Where one activation feeds another,
/// the second would wait in the CPU's scheduler and keep out the work of the next units. So it goes
/// in a second part, `finish`, which has a loop of its own, and sets kHasFinish.
template <class Equations, class = void>
inline constexpr bool kHasFinish = false;
template <class Equations>
inline constexpr bool kHasFinish<Equations, std::enable_if_t<Equations::kHasFinish>> = true;

template <bool Finish, class Equations, class T, class Options>
RNNKIT_INLINE void forward_loop(const ForwardArgs<T>& args, const Options& options) {
  const Index input_gates = args.input_gates;
  const Index recurrent_gates = args.recurrent_gates;
  for (Index row = 0; row < args.rows; ++row) {
    const T* input = args.input.row(row) + args.units.begin * input_gates;
    const T* recurrent = args.recurrent.row(row);
    for (Index block = args.units.begin; block < args.units.end; block += kLine<T>) {
      const Index width = block_width<T>(block, args.all_units);
      for (Index lane = 0; lane < width; lane += kLanes<T>) {
        const ForwardUnits<T> at = {
            {args, row, block + lane}, input + lane, recurrent + lane, width};
        if constexpr (Finish) {
          Equations::finish(at, options);
        } else {
          Equations::forward(at, options);
        }
      }
      input += kLine<T> * input_gates;
      recurrent += kLine<T> * recurrent_gates;
    }
  }
}

template <class T, class Equations, class Options>
void forward_stage(const ForwardArgs<T>& args) {
  const Options options = Options::of(args);
  forward_loop<false, Equations>(args, options);
  if constexpr (kHasFinish<Equations>) forward_loop<true, Equations>(args, options);
}

template <class T, class Equations, class Options>
void backward_stage(const BackwardArgs<T>& args) {
  const Options options = Options::of(args);
  for (Index row = 0; row < args.rows; ++row) {
    for (Index unit = args.units.begin; unit < args.units.end; unit += kLanes<T>)
      Equations::backward({{args, row, unit}}, options);
  }
}

template <class T, class Options, class... Stages>
inline constexpr StageKernels<T> kStageKernels[] = {
    {forward_stage<T, Stages, Options>, backward_stage<T, Stages, Options>}...};

template <class T, class Options, class... Stages>
inline constexpr StageKernels<T> kForwardKernels[] = {
    {forward_stage<T, Stages, Options>, nullptr}...};

/// The functions of a cell whose stages have these equations.
template <class T, class PlainOptions, class... Stages>
const StageKernels<T>* stage_kernels(bool is_general) {
  return is_general ? kStageKernels<T, General<T>, Stages...>
                    : kStageKernels<T, PlainOptions, Stages...>;
}
