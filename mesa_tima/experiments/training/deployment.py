"""Putting a trained model on an Ollama server, and checking that it is still the same model there."""

import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import ollama

from mesa_tima.errors import TimaError
from mesa_tima.experiments.training.jobs import Messages
from mesa_tima.llm import LLM
from mesa_tima.llm.server import short_name

# Rounding to 16 bits moves a probability by up to 0.02; a wrong setting or template, by 0.2 or more.
TOLERANCE = 0.1
UPLOAD_TIMEOUT_S = 3600.0
_PART = r"\w[\w.-]{0,79}"

Probe = tuple[Messages, Sequence[tuple[str, float]]]


class Deployment:
    """Creates, checks and removes the model of one name on a server.

    Args:
        name: The name.
        neighbour: Any model on that server, whose connection and options are used.

    Attributes:
        llm: The model of that name, for asking it.
    """

    def __init__(self, name: str, neighbour: LLM) -> None:
        if not re.fullmatch(rf"({_PART}/){{0,2}}{_PART}(:{_PART})?", name, re.ASCII):
            raise TimaError(f"{name!r} cannot name a model in Ollama. Use letters, digits, dots and hyphens.")
        self.name, self.llm = name, neighbour.other_model(name)

    def current_digest(self) -> str | None:
        """Ask which weights the name stands for now, if any."""
        return self.llm.server.digests().get(short_name(self.name))

    def create(self, folder: Path, template: str, stop: str, threads: int | None = None) -> None:
        """Upload a folder of weights, with its chat `template`, the token to `stop` at, and its `threads`."""
        # A penalty on repeats would alter the trained probabilities, above all of JSON's quotes and commas.
        parameters: dict[str, Any] = {"stop": [stop], "repeat_penalty": 1.0}
        parameters |= {"num_thread": threads} if threads else {}

        def upload(client: ollama.Client) -> None:
            files = {path.name: client.create_blob(path) for path in folder.iterdir() if path.is_file()}
            client.create(self.name, files=files, template=template, parameters=parameters)

        self._call(upload, UPLOAD_TIMEOUT_S)

    def check(self, probes: Sequence[Probe]) -> float:
        """Measure the largest gap between a token's probability in training and here. Refuse a large one."""
        gap = max((gap for probe in probes for gap in self._gaps(*probe)), default=1.0)
        if gap > TOLERANCE:
            raise TimaError(
                f"The model on the server differs from the trained one: a token's probability is off by "
                f"{gap:.2f}, and {TOLERANCE} is allowed. This Ollama may not import the base model rightly."
            )
        return gap

    def _gaps(self, messages: Messages, expected: Sequence[tuple[str, float]]) -> list[float]:
        options = self.llm.options(max_tokens=max(len(expected), 1)) | {"temperature": 0}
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
        """Give another model of the server this name too."""
        self._call(lambda client: client.copy(other.name, self.name))

    def delete(self) -> None:
        """Remove the model from the server's memory and disk."""
        unload(self.llm)
        self._call(lambda client: client.delete(self.name))

    def _call[T](self, request: Callable[[ollama.Client], T], timeout_s: float | None = None) -> T:
        return self.llm.server.call(self.name, request, attempts=2, timeout_s=timeout_s)


def unload(llm: LLM) -> None:
    """Have the server free the memory, or the GPU, that a model holds. It loads again when next asked."""
    llm.server.call(llm.name, lambda client: client.generate(llm.name, keep_alive=0), attempts=2)
