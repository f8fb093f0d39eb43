#include "ops/sequence.h"

#include "graph/define_op.h"

namespace ferrule {

void MakeSequence::infer(Inference& in) const {
  require(in.input(0).rank() == 1 && in.input(1).rank() == 2, "it needs a vector of elements and a matrix of shapes");
  require(in.input(0).type != DataType::Sequence, "a sequence cannot hold sequences");
  in.output(DataType::Sequence, {in.input(1).shape[0]});
}

void MakeSequence::evaluate(const Evaluation& io) const {
  Ints handles;
  for (int64_t k = 0, first = 0; k < io.output().size(); ++k) {
    const Shape shape(integers(io.input(1).slice(0, k, 1)));
    const int64_t count = element_count(shape);
    handles.push_back(io.objects->add(io.input(0).slice(0, first, count).reshape(shape).clone()));
    first += count;
  }
  store(io.output(), handles);
}

FERRULE_DEFINE_OP_ON_OBJECTS(MakeSequence);

}  // namespace ferrule
