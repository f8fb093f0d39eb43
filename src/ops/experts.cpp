#include "ops/experts.h"

#include "graph/define_op.h"
#include "ops/integers.h"
#include "ops/product.h"

namespace ferrule {

void ExpertMatMul::infer(Inference& in) const {
  const Dims& rows = in.input(kRows).shape;
  const Dims& matrices = in.input(kMatrices).shape;
  const Dims& chosen = in.input(kChosen).shape;
  require(
      is_real(in.input(kRows).type) && is_real(in.input(kMatrices).type) && in.input(kChosen).type == DataType::Int64,
      "the rows and the matrices must be real, and the choices int64");
  require(rows.size() == 3 && matrices.size() == 2 && chosen.size() == 2 && !conflict(rows[2], matrices[1]) &&
              !conflict(rows[0], chosen[0]) && broadcasts_to({rows[1]}, {chosen[1]}) && experts > 0 &&
              matrices[0].number() % experts == 0,
          "rows ", rows, " and choices ", chosen, " do not suit ", experts, " experts of shape ", matrices);
  in.output(uniform_or_float(in.input(kRows).type), {rows[0], chosen[1], matrices[0] / experts});
}

void ExpertMatMul::evaluate(const Evaluation& io) const {
  const int64_t choices = io.output().shape()[1];
  const int64_t columns = io.output().shape()[2];
  const int64_t depth = io.input(kRows).shape()[2];
  const Ints chosen = integers(io.input(kChosen));
  const Reals rows = reals(io.input(kRows));
  Reals results(io.output().size());
  for (int64_t i = 0; i < std::ssize(chosen); ++i) {
    io.may_stop_after(columns * depth);
    const Reals matrix = reals(io.input(kMatrices).slice(0, resolve_index(chosen[i], experts) * columns, columns));
    const double* row = rows.data() + (io.input(kRows).shape()[1] == 1 ? i / choices : i) * depth;
    for (int64_t c = 0; c < columns; ++c) results[i * columns + c] = dot(row, matrix.data() + c * depth, depth);
  }
  store(io.output(), results);
}

FERRULE_DEFINE_OP(ExpertMatMul);

}  // namespace ferrule
