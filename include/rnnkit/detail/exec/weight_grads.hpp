// From a chunk's gate gradients to its share of one layer direction's parameter gradients. Slices
// share out the rows of a gradient, never the terms of a sum, so the bits do not depend on them.
#pragma once

#include "rnnkit/detail/exec/tensors.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
bool wants_any_param(const Tensors<T>& tensors, Index layer_direction) {
  const Model& model = tensors.plan.model;
  for (Index number = 0; number < model.cell_of(layer_direction).params.size(); ++number) {
    if (wants_param(model, tensors.args.param_grads, layer_direction, number)) return true;
  }
  return false;
}

/// Whether the gradient is wanted of any weights that multiplied what is in this space.
template <class T>
bool multiplies(const Model& model, const ParamGrads<T>& grads, Index layer_direction,
                Space space) {
  const CellSpec& cell = model.cell_of(layer_direction);
  for (Index index = 0; index < cell.stage_count(); ++index) {
    const Product& product = cell.stage(index);
    if (product.saved_operand.space == space &&
        wants_param(model, grads, layer_direction, product.weights))
      return true;
  }
  return false;
}

template <class T>
class WeightGrads {
 public:
  WeightGrads(const Tensors<T>& tensors, const LayerDirection& at)
      : tensors_(tensors),
        plan_(tensors.plan),
        cell_(plan_.model.cell(at.layer)),
        arrays_(plan_.layout.backward),
        at_(at),
        wants_any_(wants_any_param(tensors, at.index)) {}

  bool wants_any() const { return wants_any_; }

  /// Finds a slice of the factors that balance a chunk's rows, for each product that rounds them.
  void balance(Matrix<const T> grads, Index rows, Slice slice) const {
    const Range own = slice.of(rows, kLine<T>);
    const Product* last = nullptr;
    Matrix<T> last_factors = {};
    for (Index index = 0; index < cell_.stage_count() && !own.empty(); ++index) {
      const Product& product = cell_.stage(index);
      if (!wants_weights(product) || !plan_.gemm_for(product).pack_lhs) continue;
      const Matrix<T> factors = row_factors(index).from(0, own.begin);
      if (last && have_same_grads(product, *last)) {
        plan_.kernels->copy(last_factors, factors, {2, whole_lines<T>(own.size())});
      } else {
        plan_.kernels->balance_rows(
            {grads.from(own.begin, product.first_grad), {own.size(), product.rows()}},
            factors.row(kForOperand), factors.row(kForGrads));
      }
      last = &product;
      last_factors = factors;
    }
  }

  /// Then packs a slice of the columns of what each product multiplied in those rows.
  void pack_operands(const Spaces<T>& spaces, Index rows, Slice slice) const {
    for (Index index = 0; index < cell_.stage_count() && rows > 0; ++index) {
      const Product& product = cell_.stage(index);
      const Range columns = slice.of(product.k, kLine<T>);
      if (columns.empty() || !wants_weights(product)) continue;
      plan_.gemm_for(product).pack_rhs({spaces[product.saved_operand].from(0, columns.begin),
                                        {rows, columns.size()},
                                        {},
                                        row_factors(index).from(kForOperand).data},
                                       packed_operand(product, rows, columns.begin));
    }
  }

  /// Adds the chunk's share to every gradient that is wanted.
  void add(const Chunk& chunk, Matrix<const T> grads, const Spaces<T>& spaces, Slice slice) const {
    if (!wants_any_) return;
    const Schedule& schedule = tensors_.schedule;
    const ChunkShare share = {grads, schedule.count(chunk),
                              chunk.steps.end == schedule.all().steps.end, slice};

    // Mostly the input and a recurrent product are simply added, and so have the same gradients.
    Terms terms;
    for (Index index = 0; index < cell_.stage_count(); ++index) {
      const Product& product = cell_.stage(index);
      if (product.rows() == 0) continue;
      if (terms.size() == kMostTerms ||
          (terms.size() > 0 && !have_same_grads(product, *terms[0].product))) {
        add(share, terms);
        terms.clear();
      }
      terms.push_back({&product, request(product.weights), request(product.bias),
                       row_factors(index).from(kForGrads).data});
    }
    if (terms.size() > 0) add(share, terms);

    // The cell has left each row's share of a vector's gradient, to be summed like a bias's.
    Product sum = {};
    sum.gates = 1;
    for (Index number = 0; number < cell_.params.size(); ++number) {
      const ParamSpec& param = cell_.params[number];
      if (param.kind != ParamKind::kVector) continue;
      sum.units = param.rows;
      sum.first_grad = param.first_grad;
      terms.clear();
      terms.push_back({&sum, {}, request(number), nullptr});
      add(share, terms, spaces[param.grad_factor]);
    }
  }

 private:
  /// The gate gradients of this many rows of the weights are transposed at a time, and stay in L2.
  static constexpr Index kBlockRows = 96;

  /// One slice's share of one chunk.
  struct ChunkShare {
    Matrix<const T> grads;
    Index rows;
    bool starts_the_sum;
    Slice slice;
  };

  struct Term {
    const Product* product;
    Grad<T*> weights;
    Grad<T*> bias;
    const T* row_factors;  ///< For the gate gradients, if they are rounded.
  };
  /// Products that have the same gate gradients.
  static constexpr Index kMostTerms = 4;
  using Terms = StaticVector<Term, kMostTerms>;

  Grad<T*> request(Index number) const {
    return find_param(plan_.model, tensors_.args.param_grads, at_.index, number);
  }

  bool wants_weights(const Product& product) const {
    return wants_param(plan_.model, tensors_.args.param_grads, at_.index, product.weights);
  }

  static bool have_same_grads(const Product& a, const Product& b) {
    return a.first_grad == b.first_grad && a.rows() == b.rows();
  }

  /// A stage's two rows of factors, each with a value for every row of the chunk.
  enum { kForOperand, kForGrads };
  Matrix<T> row_factors(Index stage) const {
    return tensors_.matrix(arrays_.row_factors, at_.index).from(2 * stage);
  }

  Matrix<T> packed_operand(const Product& product, Index rows, Index column = 0) const {
    T* const all = tensors_.matrix(arrays_.packed_operands, at_.index).data;
    return plan_.gemm_for(product).panels(all + product.k_before * (rows + 1), rows, column);
  }

  void add(const ChunkShare& share, const Terms& terms, Matrix<const T> factors = {}) const {
    const Product& first = *terms[0].product;
    const Range own = share.slice.of(first.rows(), kLine<T>);
    // Its slice of the tallest product's rows is room enough for any, and is its own throughout.
    const Index room = share.slice.of(arrays_.tallest, kLine<T>).begin;
    const Matrix<T> transposed = tensors_.matrix(arrays_.transposed_grads, at_.index).from(room);
    const Matrix<T> packed = tensors_.matrix(arrays_.packed_transposed_grads, at_.index).from(room);
    const auto adds = [&](const Grad<T*>& grad) {
      return !share.starts_the_sum || grad.req == GradReq::kAddTo;
    };

    for (Index row = own.begin; row < own.end; row += kBlockRows) {
      const Index count = own.block(row, kBlockRows).size();
      const Matrix<const T> grads = share.grads.from(0, first.first_grad + row);
      T sums[kBlockRows];
      // Each of these is made when a term first needs it.
      bool has_sums = false, has_transposed = false, has_packed = false;
      for (const auto& [of_term, weights, bias, of_rows] : terms) {
        const Product& product = *of_term;
        if (wants(weights)) {
          const Gemm<T>& gemm = plan_.gemm_for(product);
          if (!std::exchange(has_transposed, true))
            plan_.kernels->transpose(grads, transposed, {share.rows, count});
          if (gemm.pack_lhs && !std::exchange(has_packed, true))
            gemm.pack_lhs({transposed, {count, share.rows}, {}, of_rows}, packed);
          const Matrix<T> to = Matrix<T>{weights.data, product.k}.from(product.first_row + row);
          gemm.run({count, product.k, share.rows, gemm.lhs(transposed, packed),
                    packed_operand(product, share.rows),
                    adds(weights) || product.is_repeat ? to : Matrix<T>{}, to});
        }
        if (wants(bias)) {
          if (!std::exchange(has_sums, true))
            plan_.kernels->sum_rows(grads, factors.from(0, row), {share.rows, count}, sums);
          const auto move = adds(bias) ? plan_.kernels->add : plan_.kernels->copy;
          move({sums, 0}, {bias.data + product.first_row + row, 0}, {1, count});
        }
      }
    }
  }

  const Tensors<T>& tensors_;
  const Plan<T>& plan_;
  const CellSpec& cell_;
  const BackwardArrays& arrays_;
  const LayerDirection& at_;
  const bool wants_any_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
