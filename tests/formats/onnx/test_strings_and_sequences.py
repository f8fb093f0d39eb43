"""Values that are not tensors of numbers."""

import re

import numpy as np
import pytest
from oracle import assert_agrees_in_python, normal, parse, single_node

import ferrule

TEXTS = np.array([["The cat", " é  b,c "], ["", "Monday"], ["a,b,,c", "THE"]], object)


@pytest.mark.parametrize(
    ("op", "operands", "attributes"),
    [
        ("Identity", [TEXTS], {}),
        ("Transpose", [TEXTS], {}),
        ("Concat", [TEXTS, np.array([["x", "y"]], object)], {"axis": 0}),
        ("Gather", [TEXTS[:, 1], np.int64([2, 2, 0])], {}),
        ("Equal", [TEXTS, np.array("Monday", object)], {}),
        ("StringConcat", [TEXTS, np.array(["!", "?"], object)], {}),
        ("StringSplit", [TEXTS], {"outputs": 2}),
        ("StringSplit", [TEXTS], {"outputs": 2, "delimiter": ",", "maxsplit": 2}),
        (
            "StringNormalizer",
            [TEXTS[:, 1]],
            {"stopwords": ["monday"], "case_change_action": "NONE", "locale": "C.UTF-8"},
        ),
        ("StringNormalizer", [TEXTS[:, 1]], {"case_change_action": "UPPER", "locale": "C.UTF-8"}),
        ("Cast", [np.array(["1.5", "-INF", "1e3", "NaN"], object)], {"to": 1}),
        ("Cast", [np.array(["15", "-9007199254740993"], object)], {"to": 7}),
        ("Cast", [np.float32([1.5, 0.1, 1e20, np.nan, -np.inf])], {"to": 8}),
        ("Cast", [np.int64([0, -(2**62)])], {"to": 8}),
    ],
)
def test_an_operator_on_strings(op, operands, attributes):
    assert_agrees_in_python(*single_node(op, operands, **attributes))


@pytest.mark.parametrize("mark", [0, 1])
@pytest.mark.parametrize("split", [{"separators": [" ", ","]}, {"separators": [""]}, {"tokenexp": r"[a-zé]+|\b[A-Z]"}])
def test_the_tokenizer(split, mark):
    settings = {"mark": mark, "mincharnum": 1, "pad_value": "#"}
    assert_agrees_in_python(*single_node("com.microsoft.Tokenizer", [TEXTS], **settings, **split))


def test_random_patterns_match_as_pythons_do():
    random = np.random.default_rng(0)

    def pattern(depth):
        if depth == 0:
            return random.choice(["a", "b", "é", ".", "[^a]", "[a-c1]", r"\d", r"\w", r"\b", r"\.", "^", "$"])
        form = random.choice(["{}{}", "{}{}", "({}|{})", "(?:{})*{}", "({})+?{}", "{}({})?", "({}){{1,2}}{}"])
        return form.format(pattern(depth - 1), pattern(random.integers(depth)))

    texts = np.array(["".join(random.choice(list("aabé1. "), k % 5 + 1)) for k in range(200)], object)
    matches = 0
    for text in (pattern(3) for _ in range(150)):
        model, inputs = single_node("RegexFullMatch", [texts], pattern=text)
        want = [bool(re.fullmatch(text, one, re.ASCII)) for one in texts]
        assert ferrule.load(model.SerializeToString()).run(inputs)["y0"].tolist() == want, text
        matches += sum(want)
    assert matches > 300


def test_a_long_text_takes_no_backtracking():
    model, inputs = single_node("RegexFullMatch", [np.array(["a" * 200_000], object)], pattern="(a*)*b")
    assert not ferrule.load(model.SerializeToString()).run(inputs)["y0"].any()


def test_strings_outlive_their_run_and_their_session():
    model, _ = single_node("StringConcat", [TEXTS, np.array("!", object)])
    session = ferrule.load(model.SerializeToString())
    first, second = session.run(TEXTS)["y0"], session.run([[["p", "q"]]])["y0"]
    del session
    assert (first[0, 0], second.tolist()) == ("The cat!", [["p!", "q!"]])


def test_text_that_is_no_number_is_named():
    model, inputs = single_node("Cast", [np.array(["1", "one"], object)], to=1)
    with pytest.raises(ferrule.Error, match="'one'"):
        ferrule.load(model.SerializeToString()).run(inputs)


@pytest.mark.parametrize(
    "graph",
    [
        "{ n = Neg(x) y = SequenceConstruct(x, n) }",
        "<int64[2] sizes = {1, 2}> { y = SplitToSequence(x, sizes) }",
        "{ y = SplitToSequence <keepdims = 0> (x) }",
        "{ y = SequenceEmpty() }",
    ],
)
def test_a_sequence_as_an_output(graph):
    assert_agrees_in_python(parse(f"(float[n, 2] x) => (y) {graph}"), [normal(3, 2)])
