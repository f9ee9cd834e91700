// The causal convolution. Lanes are channels.

using Conv = ScanLayer<CausalConv>;

template <class T>
void fill_window(const ScanBlock<T>& block, Matrix<T> window) {
  copy<T>(block.old_state, window, {block.rows, block.columns});
  copy<T>(block.inputs[Conv::kX], window.from(block.rows), {block.steps, block.columns});
}

/// One register of y at step t, before the activation.
template <class T>
RNNKIT_INLINE Vec<T> convolve(const ScanBlock<T>& block, Matrix<const T> window, Index t, Index c) {
  const Matrix<const T> weight = block.inputs[Conv::kWeight];
  Vec<T> sum = load<T>(block.inputs[Conv::kBias].data + c);
  for (Index w = 0; w <= block.rows; ++w)
    sum = fma(load(weight.row(w) + c), load(window.row(t + w) + c), sum);
  return sum;
}

template <class T>
void forward(const ScanSpec& spec, const ScanBlock<T>& block, const Conv::Scratch<T>& scratch) {
  fill_window(block, scratch.window);
  block.prefetcher->spread_over(block.steps);
  for (Index t = 0; t < block.steps; ++t) {
    block.prefetcher->next();
    for (Index c = 0; c < block.columns; c += kLanes<T>) {
      const Vec<T> sum = convolve<T>(block, scratch.window, t, c);
      store(block.y.row(t) + c, spec.activates ? Silu<T>{}(sum).value : sum);
    }
  }
  copy<T>(scratch.window.from(block.steps), block.state, {block.rows, block.columns});
}

template <class T>
void backward(const ScanSpec& spec, const ScanBlock<T>& block, const Conv::Scratch<T>& scratch) {
  const Matrix<T> dy = block.y, window = scratch.window, dwindow = scratch.dwindow;
  const Matrix<const T> weight = block.inputs[Conv::kWeight];
  const Extent steps = {block.steps, block.columns}, state = {block.rows, block.columns};
  fill_window(block, window);
  block.prefetcher->spread_over(block.steps);
  for (Index t = 0; t < block.steps; ++t) {
    block.prefetcher->next();
    for (Index c = 0; c < block.columns && spec.activates; c += kLanes<T>) {
      const Vec<T> slope = Silu<T>{}(convolve<T>(block, window, t, c)).derivative;
      store(dy.row(t) + c, load<T>(dy.row(t) + c) * slope);
    }
  }
  sum_rows<T>(dy, {}, steps, block.grads[Conv::kBias].data);

  // Each row takes its terms from the latest step to the earliest, however the steps are cut.
  copy<T>({}, dwindow, steps);
  copy<T>(block.state, dwindow.from(block.steps), state);
  for (Index w = 0; w <= block.rows; ++w) {
    sum_rows<T>(dy, window.from(w), steps, block.grads[Conv::kWeight].row(w));
    for (Index c = 0; c < block.columns; c += kLanes<T>) {
      const Vec<T> factor = load(weight.row(w) + c);
      for (Index t = 0; t < block.steps; ++t)
        add_product(dwindow.row(t + w) + c, factor, load<T>(dy.row(t) + c));
    }
  }
  copy<T>(dwindow, block.state, state);
  copy<T>(dwindow.from(block.rows), block.grads[Conv::kX], steps);
}
