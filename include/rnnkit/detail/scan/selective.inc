// The selective scan. Lanes are channels, and nearly all the time goes into one exponential for
// each element of the state.

using Selective = ScanLayer<SelectiveScan>;

/// Finds each step's size, and what it writes.
template <class T>
void find_steps(const ScanSpec& spec, const ScanBlock<T>& block,
                const Selective::Scratch<T>& scratch) {
  const Matrix<const T> x = block.inputs[Selective::kX], dt = block.inputs[Selective::kDt];
  const T* const bias = block.inputs[Selective::kDtBias].data;
  for (Index t = 0; t < block.steps; ++t) {
    for (Index c = 0; c < block.columns; c += kLanes<T>) {
      const Vec<T> biased = load<T>(dt.row(t) + c) + load(bias + c);
      const Vec<T> step = spec.activates ? Softplus<T>{}(biased).value : biased;
      store(scratch.step.row(t) + c, step * splat(static_cast<T>(1 / kLn2)));
      store(scratch.written.row(t) + c, step * load<T>(x.row(t) + c));
    }
  }
}

/// Takes some registers of channels through every step.
template <class T, int Vectors>
void scan_channels(const ScanBlock<T>& block, const Selective::Scratch<T>& scratch, Index first) {
  const Matrix<const T> a = block.inputs[Selective::kA].from(0, first);
  const Matrix<T> state = block.state.from(0, first);
  Matrix<const T> old = block.old_state.from(0, first);
  for (Index t = 0; t < block.steps; ++t, old = state) {
    block.prefetcher->next();
    const T* const b = block.inputs[Selective::kB].row(t);
    const T* const c = block.inputs[Selective::kC].row(t);
    Vec<T> step[Vectors], written[Vectors], read[Vectors];
    RNNKIT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      step[v] = load<T>(scratch.step.row(t) + first + v * kLanes<T>);
      written[v] = load<T>(scratch.written.row(t) + first + v * kLanes<T>);
      read[v] = splat(T{0});
    }
    for (Index n = 0; n < block.rows; ++n) {
      const Vec<T> b_n = splat(b[n]), c_n = splat(c[n]);
      RNNKIT_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const Vec<T> decay = two_to_the<T>(step[v] * load(a.row(n) + v * kLanes<T>));
        const Vec<T> h = fma(written[v], b_n, decay * load(old.row(n) + v * kLanes<T>));
        store(state.row(n) + v * kLanes<T>, h);
        read[v] = fma(h, c_n, read[v]);
      }
    }
    RNNKIT_UNROLL
    for (int v = 0; v < Vectors; ++v) store(scratch.read.row(t) + first + v * kLanes<T>, read[v]);
  }
}

template <class T>
void forward(const ScanSpec& spec, const ScanBlock<T>& block,
             const Selective::Scratch<T>& scratch) {
  find_steps(spec, block, scratch);
  block.prefetcher->spread_over(block.steps * ceil_div(block.columns, 2 * kLanes<T>));
  Index first = 0;
  for (; first + 2 * kLanes<T> <= block.columns; first += 2 * kLanes<T>)
    scan_channels<T, 2>(block, scratch, first);
  if constexpr (kLanes<T> == kLine<T>) {
    if (first < block.columns) scan_channels<T, 1>(block, scratch, first);
  }

  const Matrix<const T> x = block.inputs[Selective::kX], z = block.inputs[Selective::kZ];
  const T* const d = block.inputs[Selective::kD].data;
  const bool is_gated = (block.given >> Selective::kZ & 1U) != 0;
  for (Index t = 0; t < block.steps; ++t) {
    for (Index c = 0; c < block.columns; c += kLanes<T>) {
      const Vec<T> y = fma(load(d + c), load<T>(x.row(t) + c), load<T>(scratch.read.row(t) + c));
      store(block.y.row(t) + c, is_gated ? y * Silu<T>{}(load<T>(z.row(t) + c)).value : y);
    }
  }
}

/// Recomputes state n of one register of channels, and then goes back through the steps. It adds
/// to the gradients of `written`, which gathers in dx, and of the step size, which gathers in ddt.
template <class T>
void state_backward(const ScanBlock<T> block, const Selective::Scratch<T> scratch, Index n,
                    Index c) {
  const Matrix<const T> b = block.inputs[Selective::kB].from(0, n);
  const Matrix<const T> out = block.inputs[Selective::kC].from(0, n);
  const Vec<T> a = load<T>(block.inputs[Selective::kA].row(n) + c);
  const Index stride = block.y.stride;  // Of every matrix of steps and channels.
  const Index lane = c % kLine<T>;

  Vec<T> h = load(block.old_state.row(n) + c);
  for (Index t = 0, at = c; t < block.steps; ++t, at += stride) {
    const Vec<T> decay = two_to_the<T>(load<T>(scratch.step.data + at) * a);
    store(scratch.decays.data + t * kLine<T>, decay);
    store(scratch.decayed.data + t * kLine<T>, decay * h);
    h = fma(load<T>(scratch.written.data + at), splat(*b.row(t)), decay * h);
    add_product(scratch.read.data + at, h, splat(*out.row(t)));
    add_product(scratch.dc.data + t * kLine<T> + lane, h, load<T>(block.y.data + at));
  }

  Vec<T> dh = load<T>(block.state.row(n) + c), da = splat(T{0});
  for (Index t = block.steps - 1, at = t * stride + c; t >= 0; --t, at -= stride) {
    dh = fma(load<T>(block.y.data + at), splat(*out.row(t)), dh);
    add_product(scratch.db.data + t * kLine<T> + lane, dh, load<T>(scratch.written.data + at));
    add_product(block.grads[Selective::kX].data + at, dh, splat(*b.row(t)));
    const Vec<T> dexponent = dh * load<T>(scratch.decayed.data + t * kLine<T>);
    add_product(block.grads[Selective::kDt].data + at, dexponent, a);
    da = fma(dexponent, load<T>(scratch.step.data + at), da);
    dh = dh * load<T>(scratch.decays.data + t * kLine<T>);
  }
  store(block.state.row(n) + c, dh);
  store(block.grads[Selective::kA].row(n) + c, da * splat(static_cast<T>(kLn2)));
}

template <class T>
void backward(const ScanSpec& spec, const ScanBlock<T>& block,
              const Selective::Scratch<T>& scratch) {
  const Matrix<const T> x = block.inputs[Selective::kX], dt = block.inputs[Selective::kDt];
  const Matrix<T> dx = block.grads[Selective::kX], ddt = block.grads[Selective::kDt];
  const Matrix<T> z = block.copies[Selective::kZ], dz = block.grads[Selective::kZ];
  const bool is_gated = (block.given >> Selective::kZ & 1U) != 0;
  const Extent extent = {block.steps, block.columns}, lines = {1, block.steps * kLine<T>};

  // dy passes through the gate, and dz waits for the factor c'h + d x.
  find_steps(spec, block, scratch);
  for (Index t = 0; t < block.steps && is_gated; ++t) {
    for (Index c = 0; c < block.columns; c += kLanes<T>) {
      const Activated<T> gate = Silu<T>{}(load<T>(z.row(t) + c));
      const Vec<T> dy = load<T>(block.y.row(t) + c);
      store(dz.row(t) + c, dy * gate.derivative);
      store(block.y.row(t) + c, dy * gate.value);
    }
  }

  for (const Matrix<T>& sums : {scratch.read, dx, ddt}) copy<T>({}, sums, extent);
  block.prefetcher->spread_over(block.rows * block.steps);
  for (Index n = 0; n < block.rows; ++n) {
    for (const Matrix<T>& sums : {scratch.db, scratch.dc}) copy<T>({}, sums, lines);
    for (Index c = 0; c < block.columns; c += kLanes<T>) state_backward(block, scratch, n, c);
    for (Index t = 0; t < block.steps; ++t) {
      block.prefetcher->next();
      block.grads[Selective::kB].row(t)[n] = dot<T>(scratch.db.row(t), nullptr, kLine<T>);
      block.grads[Selective::kC].row(t)[n] = dot<T>(scratch.dc.row(t), nullptr, kLine<T>);
    }
  }

  for (Index c = 0; c < block.columns; c += kLanes<T>) {
    const Vec<T> d = load(block.inputs[Selective::kD].data + c);
    const Vec<T> bias = load(block.inputs[Selective::kDtBias].data + c);
    for (Index t = 0; t < block.steps; ++t) {
      const Vec<T> x_t = load<T>(x.row(t) + c), dwritten = load<T>(dx.row(t) + c);
      const Vec<T> biased = load(dt.row(t) + c) + bias;
      const Activated<T> step =
          spec.activates ? Softplus<T>{}(biased) : Activated<T>{biased, splat(T{1}), biased};
      store(dx.row(t) + c, fma(dwritten, step.value, d * load<T>(block.y.row(t) + c)));
      store(ddt.row(t) + c, fma(dwritten, x_t, load<T>(ddt.row(t) + c)) * step.derivative);
      if (is_gated)
        store(dz.row(t) + c,
              load<T>(dz.row(t) + c) * fma(d, x_t, load<T>(scratch.read.row(t) + c)));
    }
  }
  sum_rows<T>(block.y, x, extent, block.grads[Selective::kD].data);
  sum_rows<T>(ddt, {}, extent, block.grads[Selective::kDtBias].data);
}
