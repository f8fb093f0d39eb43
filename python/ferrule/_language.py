import operator
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, SupportsIndex

from ferrule import _core
from ferrule._model import Precision, is_fast, settings_of
from ferrule._types import Array


def _token_list(tokens: Iterable[SupportsIndex]) -> list[int]:
    try:
        numbers = [operator.index(token) for token in tokens]
    except TypeError as error:
        raise _core.Error(f"tokens must be a flat sequence of whole numbers: {error}") from None
    for number in numbers:
        if not 0 <= number < 2**31:
            raise _core.Error(f"token {number} is outside the vocabulary")
    return numbers


class LanguageModel:
    """A decoder, with the tokens that it has read so far. `path` is an ONNX file, or a folder with one.

    `context` is the most tokens that it holds; 0 is as many as the model has positions for. `cache` is how the KV cache
    is stored. `backends` and their options are as for `Model`. Threads that share a model take turns, and a call that
    fails or is interrupted leaves it usable.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        threads: int = 0,
        context: int = 0,
        cache: Literal["float16", "float32"] = "float16",
        precision: Precision = "exact",
        limits: Mapping[str, int] | None = None,
        backends: Sequence[str] | None = None,
        backend_options: Mapping[str, Mapping[str, object]] | None = None,
    ) -> None:
        self._core = _core.LanguageModel(
            os.fsencode(path),
            threads,
            context,
            cache,
            is_fast(precision),
            list((limits or {}).items()),
            backends,
            settings_of(backend_options),
        )
        self._turn = threading.Lock()

    @property
    def vocabulary(self) -> int:
        return self._core.vocabulary()

    @property
    def context(self) -> int | None:
        """The most tokens that it can hold; None if only memory limits that."""
        return self._core.context()

    @property
    def tokens(self) -> list[int]:
        with self._turn:
            return self._core.tokens()

    def feed(self, tokens: Iterable[SupportsIndex]) -> Array:
        """Reads more tokens, and gives the logits for the one that would follow. If it fails, none is kept."""
        numbers = _token_list(tokens)
        with self._turn:
            return self._core.feed(numbers)

    def cut(self, length: int) -> None:
        """Forgets all but the first `length` tokens."""
        with self._turn:
            self._core.cut(length)

    def reset(self) -> None:
        self.cut(0)

    def generate(
        self,
        prompt: Iterable[SupportsIndex],
        *,
        temperature: float = 0.8,
        top_k: int = 40,
        top_p: float = 0.95,
        min_p: float = 0.05,
        seed: int | None = None,
        stop: Iterable[SupportsIndex] = (),
        max_tokens: int | None = None,
        drafts: bool = True,
    ) -> Iterator[int]:
        """Continues `prompt`, a token at a time, until one in `stop` comes. Stop iterating to end it sooner.

        The prompt is the whole text so far: the start that it shares with `tokens` is not read again. A temperature of
        0 always takes the likeliest token. `drafts` guesses ahead from repeats in the text: with weights in
        blocks that changes only the speed, and with float weights also the last bits of the logits.
        """
        seed = None if seed is None else seed % 2**64
        generation = _core.Generation(
            self._core,
            _token_list(prompt),
            temperature,
            top_k,
            top_p,
            min_p,
            seed,
            _token_list(stop),
            max_tokens,
            drafts,
        )

        def next_token() -> int | None:
            with self._turn:
                return generation.next()

        return iter(next_token, None)
