"""Putting a trained model on an Ollama server, and checking that it is still the same model there."""

import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import ollama

from mesa_tima.errors import TimaError
from mesa_tima.experiments.training.jobs import Messages
from mesa_tima.llm import LLM

# Rounding to 16 bits moves a probability by up to 0.02; a wrong setting or template, by 0.2 or more.
TOLERANCE = 0.1
UPLOAD_TIMEOUT_S = 3600.0
_PART = r"\w[\w.-]{0,79}"

T = TypeVar("T")
Probe = tuple[Messages, Sequence[tuple[str, float]]]


class Deployment(LLM):
    """A name on a server, under which a model can be created as well as asked."""

    def __init__(self, name: str, beside: LLM) -> None:
        if not re.fullmatch(rf"({_PART}/){{0,2}}{_PART}(:{_PART})?", name, re.ASCII):
            raise TimaError(f"{name!r} cannot name a model in Ollama. Use letters, digits, dots and hyphens.")
        options: dict[str, Any] = {key: getattr(beside, key) for key in ("seed", "concurrency", "timeout_s")}
        super().__init__(name, beside.host, cache=beside._cache.folder.parent, **options)

    def served(self) -> dict[str, str | None]:
        """The digest of each of the server's models, by its name in lower case, without ":latest"."""
        models = self._call(lambda client: client.list()).models
        return {(model.model or "").lower().removesuffix(":latest"): model.digest for model in models}

    def current_digest(self) -> str | None:
        return self.served().get(self.name.lower().removesuffix(":latest"))

    def create(self, folder: Path, template: str, stop: str, threads: int | None = None) -> None:
        # A penalty on repeats would alter the trained probabilities, above all of JSON's quotes and commas.
        parameters: dict[str, Any] = {"stop": [stop], "repeat_penalty": 1.0}
        parameters |= {"num_thread": threads} if threads else {}

        def upload(client: ollama.Client) -> None:
            files = {path.name: client.create_blob(path) for path in folder.iterdir() if path.is_file()}
            client.create(self.name, files=files, template=template, parameters=parameters)

        self._call(upload, UPLOAD_TIMEOUT_S)

    def check(self, probes: Sequence[Probe]) -> float:
        """The largest gap between a token's probability in training and here. Too large a gap is an error."""
        gap = max((gap for probe in probes for gap in self._gaps(*probe)), default=1.0)
        if gap > TOLERANCE:
            raise TimaError(
                f"The model on the server differs from the trained one: a token's probability is off by "
                f"{gap:.2f}, and {TOLERANCE} is allowed. This Ollama may not import the base model rightly."
            )
        return gap

    def _gaps(self, messages: Messages, expected: Sequence[tuple[str, float]]) -> list[float]:
        options = self._options(max_tokens=max(len(expected), 1)) | {"temperature": 0}
        reply = self._call(
            lambda client: client.chat(self.name, messages, logprobs=True, top_logprobs=20, options=options)
        )
        gaps = []
        for (token, probability), served in zip(expected, reply.logprobs or (), strict=False):
            likely = [math.exp(top.logprob) for top in served.top_logprobs or () if top.token == token]
            gaps.append(abs(probability - max(likely, default=0.0)))
            if served.token != token:  # a near tie can fall either way, and then the two texts part
                break
        return gaps

    def copy_from(self, other: LLM) -> None:
        self._call(lambda client: client.copy(other.name, self.name))

    def unload(self) -> None:
        self._call(lambda client: client.generate(self.name, keep_alive=0))

    def delete(self) -> None:
        self.unload()
        self._call(lambda client: client.delete(self.name))

    def _call(self, request: Callable[[ollama.Client], T], timeout_s: float | None = None) -> T:
        with self._client(timeout_s or self.timeout_s) as client:
            return self._retry(lambda _: request(client), attempts=2)
