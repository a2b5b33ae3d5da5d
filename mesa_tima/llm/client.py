"""Schema-constrained questions to a model on an Ollama server."""

import logging
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from multiprocessing.pool import ThreadPool
from typing import Any, Generic, NamedTuple, TypeVar

import httpx
import numpy as np
import ollama
from pydantic import BaseModel, ConfigDict, ValidationError

from mesa_tima.errors import TimaError
from mesa_tima.llm.cache import Cache
from mesa_tima.outputs import StrPath
from mesa_tima.progress import progress_bar

logger = logging.getLogger(__name__)

ATTEMPTS = 4
FIRST_PAUSE_S = 1.0
CONTEXT_TOKENS = 4096
LISTING_TIMEOUT_S = 10.0
REQUEST_FAULTS = (ollama.ResponseError, ConnectionError, httpx.HTTPError, ValueError, TypeError)


class Prompt(NamedTuple):
    """Put what many prompts share in `instructions`: the server then reads it only once."""

    instructions: str
    question: str


class Reply(BaseModel):
    """The base of a reply's schema. Servers do not enforce all of a schema, so every reply is validated."""

    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


ReplyT = TypeVar("ReplyT", bound=Reply)
T = TypeVar("T")


class LLM:
    """A model on an Ollama server, with the options that it is asked under.

    `host` defaults to OLLAMA_HOST, then to this machine. `timeout_s` includes the wait in the server's queue.
    `calls` counts the requests sent, retries included, and `cache_hits` the replies that needed none.
    """

    def __init__(
        self,
        name: str,
        host: str | None = None,
        *,
        temperature: float = 0.0,
        seed: int = 0,
        concurrency: int = 4,
        timeout_s: float = 300.0,
        cache: StrPath | None = None,
    ) -> None:
        if not (0 <= temperature <= 2 and seed >= 0 and concurrency >= 1 and timeout_s > 0):
            raise TimaError(
                "Temperature must be from 0 to 2, the seed 0 or more, and concurrency and timeout positive."
            )
        self.name, self.temperature, self.seed = name, float(temperature), int(seed)
        self.host = host or os.environ.get("OLLAMA_HOST") or "http://127.0.0.1:11434"
        self.concurrency, self.timeout_s = concurrency, timeout_s
        self.calls = self.cache_hits = 0
        self._cache = Cache(cache)
        self._counting = threading.Lock()
        self._unavailable: TimaError | None = None

    @cached_property
    def digest(self) -> str:
        """Which weights the name stands for: as the server says or, failing that, as it last said."""
        key = ["digest", self.name.lower().removesuffix(":latest")]
        remembered = self._cache.get(key)
        try:
            digest = self._served_digest(attempts=1 if remembered else ATTEMPTS)
        except TimaError as error:
            if not remembered:
                raise
            # No new reply may be filed under a digest that the server did not confirm.
            self._unavailable = error
            logger.warning("%s Only cached replies can be used.", error)
            return remembered
        if digest != remembered:
            self._cache.put(key, digest)
        return digest

    def ask(
        self, prompts: Sequence[Prompt], schema: type[ReplyT], *, max_tokens: int = 512, label: str = "Asking"
    ) -> list[ReplyT]:
        """A valid reply to each prompt, in order, or a `TimaError`. Replies are cached as they arrive."""

        def read(response: ollama.ChatResponse) -> ReplyT:
            return schema.model_validate_json(response.message.content or "")

        request = {"format": schema.model_json_schema(), "options": self._options(max_tokens)}
        return self._replies(prompts, _Task(request, schema, read), label)

    def log_odds_of_yes(self, prompts: Sequence[Prompt], *, label: str = "Asking") -> list[float]:
        """ln(P(Yes) / P(No)) for the first word of the answer to each prompt."""
        request = {"logprobs": True, "top_logprobs": 20, "options": self._options(max_tokens=1)}
        return [odds.log_odds for odds in self._replies(prompts, _Task(request, _Odds, _read_odds), label)]

    def _options(self, max_tokens: int) -> dict[str, float]:
        sampling = {"temperature": self.temperature, "seed": self.seed}
        return sampling | {"num_predict": max_tokens, "num_ctx": CONTEXT_TOKENS}

    def _replies(self, prompts: Sequence[Prompt], task: "_Task[ReplyT]", label: str) -> list[ReplyT]:
        # The server would cut a long prompt silently. Hardly any text has under two bytes a token.
        limit_bytes = 2 * (CONTEXT_TOKENS - task.request["options"]["num_predict"])
        for prompt in prompts:
            if (excess := len("".join(prompt).encode()) - limit_bytes) > 0:
                raise TimaError(f"The prompt is {excess:,} bytes too long for the model. Shorten its text.")
        replies = {}
        for prompt in prompts:
            text = self._cache.get([self.digest, prompt, task.request])
            with suppress(ValidationError):  # absent, or damaged
                replies[prompt] = task.schema.model_validate_json(text or "")
        self.cache_hits += len(replies)
        if missing := [prompt for prompt in dict.fromkeys(prompts) if prompt not in replies]:
            replies |= self._fetch_all(missing, task, label)
        return [replies[prompt] for prompt in prompts]

    def _fetch_all(self, prompts: list[Prompt], task: "_Task[ReplyT]", label: str) -> dict[Prompt, ReplyT]:
        if self._unavailable:
            raise self._unavailable
        stop = threading.Event()

        def fetch(prompt: Prompt) -> tuple[Prompt, ReplyT]:
            reply = self._retry(lambda faults: self._chat(client, prompt, task, faults), stop=stop)
            self._cache.put([self.digest, prompt, task.request], reply.model_dump_json(by_alias=True))
            return prompt, reply

        replies = {}
        # Unlike an executor's, this pool's threads do not hold up Ctrl-C while a request hangs.
        with self._client(self.timeout_s) as client, ThreadPool(self.concurrency) as pool:
            try:
                with progress_bar(label, "call", len(prompts)) as bar:
                    for prompt, reply in pool.imap_unordered(fetch, prompts):
                        replies[prompt] = reply
                        bar.update()
            finally:
                stop.set()
        return replies

    def _chat(
        self, client: ollama.Client, prompt: Prompt, task: "_Task[ReplyT]", faults: list[Exception]
    ) -> ReplyT:
        question, request = prompt.question, task.request
        if rejected := [fault for fault in faults if isinstance(fault, _BadReply)]:
            # The same request would bring the same reply.
            question += f"\n\nAn earlier answer was rejected ({rejected[-1]}). Answer briefly, as instructed."
            seed = self.seed + 1_000_003 * len(rejected)
            request = request | {"options": request["options"] | {"seed": seed}}
        with self._counting:
            self.calls += 1
        messages = [{"role": "system", "content": prompt.instructions}, {"role": "user", "content": question}]
        response = client.chat(self.name, messages, think=False, **request)
        try:
            return task.read(response)
        except ValidationError as error:
            first = error.errors()[0]
            raise _BadReply(f"{'.'.join(map(str, first['loc']))[:80] or 'reply'}: {first['msg']}") from None

    def _served_digest(self, attempts: int) -> str:
        with self._client(min(self.timeout_s, LISTING_TIMEOUT_S)) as client:
            listing = self._retry(lambda _: client.list(), attempts=attempts)
        digests = {(model.model or "").lower(): model.digest for model in listing.models}
        if digest := digests.get(self.name.lower()) or digests.get(f"{self.name.lower()}:latest"):
            return digest
        raise TimaError(f"{self._unknown_model()} It has: {', '.join(sorted(digests)) or 'no models'}.")

    def _client(self, timeout_s: float) -> ollama.Client:
        # Prompts for this machine must not travel through a proxy that the environment names.
        direct = {f"all://{name}": None for name in ("localhost", "127.0.0.1", "[::1]", "0.0.0.0")}
        try:
            return ollama.Client(self.host, timeout=timeout_s, mounts=direct)
        except (ValueError, httpx.InvalidURL):
            raise TimaError(f"{self._server} is not a server's address, such as localhost:11434.") from None

    def _retry(
        self,
        attempt: Callable[[list[Exception]], T],
        attempts: int = ATTEMPTS,
        stop: threading.Event | None = None,
    ) -> T:
        stop = stop or threading.Event()
        faults: list[Exception] = []
        while True:
            try:
                return attempt(faults)
            except REQUEST_FAULTS as fault:
                faults.append(fault)
            last = faults[-1]
            lasting = (
                isinstance(last, ollama.ResponseError) and last.status_code < 500 and last.status_code != 429
            )
            pause_s = 0 if isinstance(last, _BadReply) else FIRST_PAUSE_S * 2 ** (len(faults) - 1)
            if lasting or len(faults) == attempts or stop.wait(pause_s):
                raise TimaError(self._advice(last, len(faults))) from None

    def _advice(self, fault: Exception, tries: int) -> str:
        resume = "Replies so far are cached, so running again resumes."
        match fault:
            case _BadReply():
                return (
                    f"{self.name} gave no valid reply in {tries} tries ({fault}). Try a larger model, or a "
                    "newer Ollama."
                )
            case ConnectionError():
                return (
                    f"No Ollama server answers at {self._server}. Start one with `ollama serve`, or name "
                    "another with --host."
                )
            case httpx.TimeoutException():
                return (
                    f"The server at {self._server} timed out. Check that it is alive, raise --timeout, or "
                    f"lower --concurrency. {resume}"
                )
            case ollama.ResponseError(status_code=404) if self.name in str(fault.error):
                return self._unknown_model()
            case ollama.ResponseError(status_code=429):
                return (
                    f"The server at {self._server} is too busy (429). Wait, or lower --concurrency. {resume}"
                )
        return (
            f"The server at {self._server} failed: {str(fault)[:200]!r}. Check that it is Ollama, and read "
            f"its log. {resume}"
        )

    def _unknown_model(self) -> str:
        return (
            f"The server at {self._server} has no model {self.name}. Get it with `ollama pull {self.name}`."
        )

    @property
    def _server(self) -> str:
        return self.host.rpartition("@")[2]  # without any password


class _BadReply(ValueError):
    """The server worked, but what the model wrote does not fit the schema."""


@dataclass(frozen=True)
class _Task(Generic[ReplyT]):
    """What is sent with every prompt, and how a response becomes a reply."""

    request: dict[str, Any]
    schema: type[ReplyT]
    read: Callable[[ollama.ChatResponse], ReplyT]


class _Odds(Reply):
    log_odds: float


def _read_odds(response: ollama.ChatResponse) -> _Odds:
    tokens = (response.logprobs[0].top_logprobs or ()) if response.logprobs else ()
    if not tokens:
        raise _BadReply("no log-probabilities, which old servers and hosted models do not give")
    yes, no = ([t.logprob for t in tokens if t.token.strip().lower() == word] for word in ("yes", "no"))
    if not (yes or no):
        raise _BadReply("neither Yes nor No")
    # A word that is not listed is at most as likely as the last one that is.
    rarest = [min(token.logprob for token in tokens)]
    return _Odds(log_odds=float(np.logaddexp.reduce(yes or rarest) - np.logaddexp.reduce(no or rarest)))
