"""Talks with a language model: python -m ferrule.chat FOLDER. It needs the extra ferrule[text].

The folder holds the ONNX model, tokenizer.json, and the chat template that the model was trained with.
"""

import argparse
import json
import os
import sys
import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

from ferrule import Error, LanguageModel

try:
    import jinja2
    from jinja2.sandbox import ImmutableSandboxedEnvironment
    from tokenizers import Tokenizer
except ImportError as missing:
    raise ImportError(f"chat needs {missing.name}: pip install 'ferrule[text]'") from missing


def _read_json(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    try:
        settings = json.loads(path.read_bytes())
    except ValueError as error:
        raise Error(f"{path}: {error}") from None
    if not isinstance(settings, dict):
        raise Error(f"{path}: this is no JSON object")
    return settings


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


class _Template:
    """A template is a program that comes with the model, so it runs in a sandbox."""

    def __init__(self, folder: Path) -> None:
        settings = _read_json(folder / "tokenizer_config.json")
        file = folder / "chat_template.jinja"
        source = file.read_text("utf-8-sig") if file.exists() else settings.get("chat_template")
        if isinstance(source, list):
            source = next((each["template"] for each in source if each["name"] == "default"), None)
        if not source:
            raise Error(f"{folder}: there is no chat template; use a model that was tuned for chat")
        self.special_tokens = {
            name: token["content"] if isinstance(token, dict) else token
            for name, token in settings.items()
            if name.endswith("_token") and isinstance(token, str | dict)
        }
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.globals.update(raise_exception=_refuse, strftime_now=lambda form: datetime.now().strftime(form))
        # Jinja's own filter escapes for HTML.
        environment.filters["tojson"] = lambda value, **options: json.dumps(value, **{"ensure_ascii": False, **options})
        try:
            self._template = environment.from_string(source)
        except jinja2.TemplateError as error:
            raise Error(f"{folder}: the chat template: {error}") from None

    def render(self, messages: list[dict[str, str]]) -> str:
        try:
            return self._template.render(messages=messages, add_generation_prompt=True, **self.special_tokens)
        except jinja2.TemplateError as error:
            raise Error(f"the chat template: {error}") from None


class Chat:
    """A conversation. `messages` is what has been said, and may be edited between turns."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        system: str | None = None,
        threads: int = 0,
        context: int = 0,
        backends: Sequence[str] | None = None,
    ) -> None:
        path = Path(path)
        near = [path] if path.is_dir() else [path.parent, path.parent.parent]
        folder = next((each for each in near if (each / "tokenizer.json").exists()), near[0])
        configs = [_read_json(folder / "genai_config.json").get("model", {})]
        configs += [_read_json(folder / name) for name in ("generation_config.json", "config.json")]
        trained = configs[0].get("context_length") or configs[-1].get("max_position_embeddings") or 0
        self.model = LanguageModel(path, threads=threads, context=context or trained, backends=backends)
        if not hasattr(Tokenizer, "compile"):
            raise Error(
                "this needs version 1 of tokenizers, and transformers may have replaced it: pip install -U tokenizers"
            )
        try:
            tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        except Exception as error:
            raise Error(f"{folder / 'tokenizer.json'}: {error}") from None
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        self._template = _Template(folder)
        ends = [config.get("eos_token_id") for config in configs]
        ends.append(self._tokenizer.token_to_id(self._template.special_tokens.get("eos_token", "")))
        self._stop = [token for end in ends if end is not None for token in (end if isinstance(end, list) else [end])]
        self.messages = [] if system is None else [{"role": "system", "content": system}]
        #: Of the last reply: the tokens of the prompt that were new, the reply's, and the seconds that each took.
        self.read = self.written = 0
        self.reading_seconds = self.writing_seconds = 0.0

    def ask(self, text: str, **sampling: Any) -> Iterator[str]:
        """Gives the reply in pieces. `sampling` is as for LanguageModel.generate.

        A reply that is cut short is kept as far as it came. If none of it came, the question is forgotten too.
        """
        question = {"role": "user", "content": text}
        rendered = self._template.render([*self.messages, question])
        prompt = list(self._tokenizer.encode(rendered, add_special_tokens=False).ids)
        shared = next((k for k, (a, b) in enumerate(zip(prompt, self.model.tokens, strict=False)) if a != b), None)
        self.read = len(prompt) - (min(len(prompt), len(self.model.tokens)) if shared is None else shared)
        self.written = 0
        stream, reply = self._tokenizer.decode_stream(), ""
        start = time.perf_counter()
        try:
            for token in self.model.generate(prompt, stop=self._stop, **sampling):
                if self.written == 0:
                    self.reading_seconds = time.perf_counter() - start
                self.written += 1
                self.writing_seconds = time.perf_counter() - start - self.reading_seconds
                if piece := stream.step(token):
                    reply += piece
                    yield piece
        finally:
            if self.written > 0:
                self.messages += [question, {"role": "assistant", "content": reply}]


def _answer(chat: Chat, text: str, sampling: dict[str, Any]) -> None:
    try:
        for piece in chat.ask(text, **sampling):
            print(piece, end="", flush=True)
    finally:
        print(flush=True)
    if chat.written > 1:
        reading, writing = chat.read / chat.reading_seconds, (chat.written - 1) / chat.writing_seconds
        print(
            f"[read {chat.read} tokens at {reading:.0f} a second, wrote {chat.written} at {writing:.0f} a second]",
            file=sys.stderr,
        )


def _converse(chat: Chat, sampling: dict[str, Any]) -> None:
    start = list(chat.messages)
    print("Ctrl-C stops a reply, /reset starts again, and Ctrl-D ends.", file=sys.stderr)
    while True:
        try:
            text = input("> " if sys.stdin.isatty() else "")
        except (EOFError, KeyboardInterrupt):
            return
        try:
            if text.strip() == "/reset":
                chat.messages = list(start)
            elif text.strip():
                _answer(chat, text, sampling)
        except KeyboardInterrupt:
            continue
        except Error as error:
            print(f"ferrule: {error}", file=sys.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m ferrule.chat", description=__doc__)
    parser.add_argument("folder", help="or the ONNX file in it")
    parser.add_argument("--prompt", help="ask only this")
    parser.add_argument("--system", help="the system message")
    parser.add_argument("--threads", type=int, default=0, help="default: one for each core")
    parser.add_argument("--backends", type=lambda names: names.split(","), help="such as opencl,cpu,reference")
    parser.add_argument("--context", type=int, default=0, help="the most tokens; default: the model's own limit")
    kinds = {"temperature": float, "top_k": int, "top_p": float, "min_p": float, "seed": int, "max_tokens": int}
    for name, kind in kinds.items():
        parser.add_argument("--" + name.replace("_", "-"), type=kind, help="as for LanguageModel.generate")
    options = parser.parse_args()
    sampling = {name: getattr(options, name) for name in kinds if getattr(options, name) is not None}
    try:
        chat = Chat(
            options.folder,
            system=options.system,
            threads=options.threads,
            context=options.context,
            backends=options.backends,
        )
        if options.prompt is None:
            _converse(chat, sampling)
        else:
            _answer(chat, options.prompt, sampling)
    except (Error, OSError, UnicodeError) as error:
        print(f"ferrule: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
