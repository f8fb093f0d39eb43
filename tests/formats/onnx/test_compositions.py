"""Operators that lower to many nodes, in the cases that ONNX's own node tests leave out."""

import numpy as np
import pytest
from oracle import assert_agrees, assert_refused, integers, normal, outputs_of, single_node


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd, bkhd -> bhqk", [(2, 3, 4, 5), (2, 6, 3, 5)]),
        ("abcd,dcef->feab", [(2, 3, 4, 5), (5, 4, 2, 3)]),
        ("...ij,...jk", [(3, 1, 2, 4), (5, 4, 2)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("iji,j->i", [(3, 2, 3), (2,)]),
        ("bA,c", [(2, 3), (4,)]),
        ("ij,k->k", [(2, 3), (4,)]),
        ("i,->i", [(3,), ()]),
    ],
)
def test_einsum(equation, shapes):
    operands = [normal(*shape) for shape in shapes]
    (got,) = outputs_of(*single_node("Einsum", operands, range(3), equation=equation))
    np.testing.assert_allclose(got, np.einsum(equation, *operands), atol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("ij,jk", "does not have 1 operands"),
        ("ijk", "does not suit"),
        ("i1", "not a list"),
        ("ij->k", "no operand has"),
    ],
)
def test_a_bad_equation_is_refused(equation, message):
    assert_refused(*single_node("Einsum", [normal(2, 2)], equation=equation), message)


def test_determinants_pivot_and_survive_a_singular_matrix():
    matrices = normal(3, 4, 4)
    matrices[0, 0, 0] = 0
    matrices[1, :, 1] = 0
    assert_agrees(*single_node("Det", [matrices]))


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
def test_weighted_ngrams(mode):
    pool = {"pool_int64s": [0, 2, 0, 1, 2, 2, 1, 0, 2], "ngram_counts": [0, 2, 6], "ngram_indexes": [0, 1, 2, 3, 4]}
    limits = {"min_gram_length": 1, "max_gram_length": 3, "max_skip_count": 2, "weights": [0.5, 2.0, 3.0, 4.0, 5.0]}
    assert_agrees(*single_node("TfIdfVectorizer", [integers(np.int64, 2, 12, limit=3)], mode=mode, **pool, **limits))


@pytest.mark.parametrize(
    ("op", "x", "attributes", "mean", "deviation"),
    [
        ("RandomNormalLike", 0, {"mean": 3.0, "scale": 2.0}, 3, 2),
        ("RandomUniformLike", 0, {"low": -1.0, "high": 5.0}, 2, 3**0.5),
        ("Bernoulli", 0.2, {}, 0.2, 0.4),
        ("Multinomial", np.log([3, 1]), {"sample_size": 2}, 0.25, 0.433),
    ],
)
def test_random_numbers_follow_their_distribution(op, x, attributes, mean, deviation):
    (numbers,) = outputs_of(*single_node(op, [np.full((10000, 2), x, np.float32)], seed=1.0, **attributes))
    assert (numbers.mean(), numbers.std()) == pytest.approx((mean, deviation), abs=deviation / 30)


@pytest.mark.parametrize("seeded", [True, False])
def test_only_a_seed_repeats_random_numbers(seeded):
    case = single_node("RandomUniform", [], shape=[8], **({"seed": 7.0} if seeded else {}))
    assert np.array_equal(outputs_of(*case), outputs_of(*case)) == seeded
