"""Schema-constrained questions to a model on an Ollama server."""

import copy
import functools
import json
import logging
import os
import threading
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from multiprocessing.pool import ThreadPool
from typing import Any, Generic, TypeVar, cast

import httpx
import numpy as np
import ollama
from pydantic import ValidationError

from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath
from mesa_tima.llm.cache import Cache
from mesa_tima.llm.messages import Cost, Narrowed, Prompt, Reply, ReplyT, Schema, Schemas
from mesa_tima.progress import progress_bar

logger = logging.getLogger(__name__)

# As large as fits in 16 GB, and it answers without first thinking aloud.
DEFAULT_MODEL = "gemma3:12b"
ATTEMPTS = 4
FIRST_PAUSE_S = 1.0
CONTEXT_TOKENS = 4096
LISTING_TIMEOUT_S = 10.0
TEXTS_PER_EMBEDDING_CALL = 128
REQUEST_FAULTS = (ollama.ResponseError, ConnectionError, httpx.HTTPError, ValueError, TypeError)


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
        self._cache = Cache(cache)
        self._ledger = _Ledger()
        self._seeds_by_prompt = False
        self._unavailable: TimaError | None = None

    @property
    def calls(self) -> int:
        return self._ledger.calls

    @property
    def cache_hits(self) -> int:
        return self._ledger.cache_hits

    @property
    def cost(self) -> Cost:
        """Of the distinct replies used so far, whether or not they came from the cache."""
        return functools.reduce(Cost.plus, self._ledger.costs.values(), Cost())

    def at(self, temperature: float) -> "LLM":
        """This model for varied answers. Each prompt has its own seed, or like prompts would draw alike."""
        self.digest  # noqa: B018 (asked once, for both)
        other = copy.copy(self)
        other.temperature, other._seeds_by_prompt = float(temperature), True
        return other

    def anew(self) -> "LLM":
        """This model with counters of its own, at zero."""
        other = copy.copy(self)
        other._ledger = _Ledger()
        return other

    def beside(self, other: "LLM | str") -> "LLM":
        """Another model with counters at zero. A name stands for one on this server, under these options."""
        if isinstance(other, LLM):
            return other.anew()
        options: dict[str, Any] = {name: getattr(self, name) for name in ("seed", "concurrency", "timeout_s")}
        return LLM(other, self.host, cache=self._cache.folder.parent, **options)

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
        self,
        prompts: Sequence[Prompt],
        schema: Schemas[ReplyT],
        *,
        max_tokens: int = 512,
        label: str = "Asking",
    ) -> list[ReplyT]:
        """A valid reply to each prompt, in order, or a `TimaError`. Replies are cached as they arrive.

        `schema` is one for all prompts, or one for each.
        """
        return cast(list[ReplyT], self._replies(self._jobs(prompts, schema, max_tokens), label))

    def try_ask(
        self,
        prompts: Sequence[Prompt],
        schema: Schemas[ReplyT],
        *,
        max_tokens: int = 512,
        label: str = "Asking",
    ) -> list[ReplyT | None]:
        """As `ask`, but None where the model gives no valid reply. A failing server is still an error."""
        return self._replies(self._jobs(prompts, schema, max_tokens), label, may_fail=True)

    def log_odds_of_yes(self, prompts: Sequence[Prompt], *, label: str = "Asking") -> list[float]:
        """ln(P(Yes) / P(No)) for the first word of the answer to each prompt."""
        request = {"logprobs": True, "top_logprobs": 20, "options": self._options(max_tokens=1)}
        task = _Task(request, _Odds, _read_odds)
        return [cast(_Odds, odds).log_odds for odds in self._replies([(p, task) for p in prompts], label)]

    def embeddings(self, texts: Sequence[str]) -> list[list[float]]:
        """A vector for each text. The model must be one made for embedding."""
        vectors = {}
        for text in texts:
            with suppress(ValueError):  # absent, or damaged
                vectors[text] = json.loads(self._cache.get([self.digest, "embedding", text]) or "")
        missing = [text for text in dict.fromkeys(texts) if text not in vectors]
        if missing and self._unavailable:
            raise self._unavailable
        for first in range(0, len(missing), TEXTS_PER_EMBEDDING_CALL):
            batch = missing[first : first + TEXTS_PER_EMBEDDING_CALL]
            for text, vector in zip(batch, self._embed(batch), strict=True):
                vectors[text] = list(vector)
                self._cache.put([self.digest, "embedding", text], json.dumps(vectors[text]))
        return [vectors[text] for text in texts]

    def _embed(self, texts: list[str]) -> Sequence[Sequence[float]]:
        with self._client(self.timeout_s) as client:
            return self._retry(lambda _: client.embed(self.name, texts).embeddings)

    def _options(self, max_tokens: int) -> dict[str, float]:
        sampling = {"temperature": self.temperature, "seed": self.seed}
        return sampling | {"num_predict": max_tokens, "num_ctx": CONTEXT_TOKENS}

    def _jobs(
        self, prompts: Sequence[Prompt], schema: Schemas[ReplyT], max_tokens: int
    ) -> "list[_Job[ReplyT]]":
        @functools.cache
        def task(schema: Schema[ReplyT]) -> _Task[ReplyT]:
            held = schema if isinstance(schema, Narrowed) else Narrowed(schema, schema.model_json_schema())
            request = {"format": held.json_schema, "options": self._options(max_tokens)}
            return _Task(
                request, held.reply, lambda got: held.reply.model_validate_json(got.message.content or "")
            )

        schemas = schema if isinstance(schema, Sequence) else [schema] * len(prompts)
        return list(zip(prompts, map(task, schemas), strict=True))

    def _key(self, job: "_Job[ReplyT]") -> str:
        return self._cache.name([self.digest, job[0], job[1].request, *["own seed"] * self._seeds_by_prompt])

    def _replies(self, jobs: "list[_Job[ReplyT]]", label: str, may_fail: bool = False) -> list[ReplyT | None]:
        for prompt, task in jobs:
            # The server would cut a long prompt silently. Hardly any text has under two bytes a token.
            limit_bytes = 2 * (CONTEXT_TOKENS - task.request["options"]["num_predict"])
            if (excess := len("".join(prompt).encode()) - limit_bytes) > 0:
                raise TimaError(f"The prompt is {excess:,} bytes too long for the model. Shorten its text.")
        keys = {job: self._key(job) for job in jobs}
        distinct = {key: job for job, key in keys.items()}
        replies: dict[str, ReplyT | None] = {}
        for key, (_, task) in distinct.items():
            # A line for the reply, and one for its cost, which the first release did not keep.
            text, _, cost = (self._cache.read(key) or "").partition("\n")
            with suppress(ValueError, TypeError):  # absent, or damaged
                self._ledger.costs[key] = Cost(*json.loads(cost or "[1]"))
                replies[key] = None if may_fail and text == "null" else task.schema.model_validate_json(text)
        self._ledger.cache_hits += len(replies)
        if missing := {key: job for key, job in distinct.items() if key not in replies}:
            replies |= self._fetch_all(missing, label, may_fail)
        return [replies[keys[job]] for job in jobs]

    def _fetch_all(
        self, jobs: "dict[str, _Job[ReplyT]]", label: str, may_fail: bool
    ) -> dict[str, ReplyT | None]:
        if self._unavailable:
            raise self._unavailable
        stop, accounting, accounted_s = threading.Event(), threading.Lock(), time.monotonic()

        def fetch(key: str) -> tuple[str, ReplyT | None]:
            nonlocal accounted_s
            spent: list[Cost] = []
            try:
                reply = self._retry(lambda faults: self._chat(client, *jobs[key], faults, spent), stop=stop)
            except _NoValidReply:
                if not may_fail or stop.is_set():
                    raise
                reply = None
            finally:
                with accounting:
                    self._ledger.calls += len(spent)
                    since_s, accounted_s = accounted_s, time.monotonic()
                    cost = functools.reduce(Cost.plus, spent, Cost(seconds=round(accounted_s - since_s, 3)))
            self._ledger.costs[key] = cost
            text = "null" if reply is None else reply.model_dump_json(by_alias=True)
            self._cache.write(key, f"{text}\n{json.dumps(cost)}")
            return key, reply

        replies = {}
        # Unlike an executor's, this pool's threads do not hold up Ctrl-C while a request hangs.
        with self._client(self.timeout_s) as client, ThreadPool(self.concurrency) as pool:
            try:
                with progress_bar(label, "call", len(jobs)) as bar:
                    for key, reply in pool.imap_unordered(fetch, jobs):
                        replies[key] = reply
                        bar.update()
            finally:
                stop.set()
        return replies

    def _chat(
        self,
        client: ollama.Client,
        prompt: Prompt,
        task: "_Task[ReplyT]",
        faults: list[Exception],
        spent: list[Cost],
    ) -> ReplyT:
        question = prompt.question
        seed = self.seed + self._seeds_by_prompt * (zlib.crc32("".join(prompt).encode()) >> 2)
        if rejected := [fault for fault in faults if isinstance(fault, _BadReply)]:
            # The same request would bring the same reply.
            question += f"\n\nAn earlier answer was rejected ({rejected[-1]}). Answer briefly, as instructed."
            seed += 1_000_003 * len(rejected)
        request = task.request | {"options": task.request["options"] | {"seed": seed}}
        spent.append(Cost(calls=1))
        messages = [{"role": "system", "content": prompt.instructions}, {"role": "user", "content": question}]
        response = client.chat(self.name, messages, think=False, **request)
        spent[-1] = Cost(1, 0.0, response.prompt_eval_count or 0, response.eval_count or 0)
        try:
            return task.read(response)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))[:80] or "reply"
            raise _BadReply(f"{where}: {first['msg'][:200]}") from None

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
                error = _NoValidReply if isinstance(last, _BadReply) else TimaError
                raise error(self._advice(last, len(faults))) from None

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


class _NoValidReply(TimaError):
    """Every try ended in a `_BadReply`."""


@dataclass
class _Ledger:
    calls: int = 0
    cache_hits: int = 0
    costs: dict[str, Cost] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class _Task(Generic[ReplyT]):
    """What is sent with every prompt, and how a response becomes a reply."""

    request: dict[str, Any]
    schema: type[ReplyT]
    read: Callable[[ollama.ChatResponse], ReplyT]


_Job = tuple[Prompt, _Task[ReplyT]]


def as_llm(llm: LLM | str, host: str | None = None) -> LLM:
    """A model whose counters start at zero, from its name or from another."""
    if isinstance(llm, str):
        return LLM(llm, host)
    if host is not None:
        raise TimaError("Give host to the LLM itself, or give the model by its name.")
    return llm.anew()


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
