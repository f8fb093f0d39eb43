#include "language/decoder_graph.h"

#include <gtest/gtest.h>

#include "ferrule/ops/attention.h"
#include "ferrule/ops/matmul.h"
#include "support/tiny_decoder.h"

namespace ferrule::testing {
namespace {

using enum DataType;
using language::DecoderGraph;

TEST(DecoderGraph, NothingReadsAShapeThatChangesFromTokenToToken) {
  for (const bool joins : {false, true}) {
    const DecoderGraph decoder(TinyDecoder(joins), Float16);
    SCOPED_TRACE(text(decoder.graph));
    EXPECT_TRUE(decoder.graph.inputs()[DecoderGraph::kMask]->uses.empty());
    EXPECT_TRUE(decoder.graph.inputs()[DecoderGraph::kEarlier]->uses.empty());
    for (const DecoderGraph::State& state : decoder.states) EXPECT_TRUE(state.grows);
    for (const Node* node : decoder.graph.nodes()) {
      if (!node->as<Attention>()) continue;
      EXPECT_EQ(node->input(Attention::kKeys), decoder.graph.outputs()[1]);
    }
    EXPECT_EQ(decoder.graph.outputs()[1]->type, Float16);
    EXPECT_TRUE(produced_by<MatMul>(decoder.graph.outputs()[0])) << "the rows are cut before the product";
  }
}

}  // namespace
}  // namespace ferrule::testing
