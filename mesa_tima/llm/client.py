"""Schema-constrained questions to a model on an Ollama server."""

import copy
import functools
import json
import logging
import threading
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from multiprocessing.pool import ThreadPool
from typing import Any, cast

import ollama
from pydantic import ValidationError

from mesa_tima import defaults
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath
from mesa_tima.llm.cache import Cache
from mesa_tima.llm.messages import Cost, Prompt, Reply, Schemas
from mesa_tima.llm.server import ATTEMPTS, BadReplyError, NoValidReplyError, Server, short_name
from mesa_tima.llm.tasks import Odds, Task, schema_task, yes_or_no_task
from mesa_tima.progress import progress_bar

logger = logging.getLogger(__name__)

DEFAULT_MODEL = defaults.LLM
CONTEXT_TOKENS = 4096
# All are sent, since the defaults differ between models and between versions of Ollama. A penalty on repeats
# would fall above all on JSON's quotes and commas.
SAMPLING: dict[str, float] = {
    "num_ctx": CONTEXT_TOKENS,
    "top_k": 40,
    "top_p": 0.9,
    "min_p": 0.0,
    "repeat_penalty": 1.0,
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
}
TEXTS_PER_EMBEDDING_CALL = 128


class LLM:
    """Asks a model on an Ollama server, and caches its valid replies on disk.

    Args:
        name: The model's name on the server.
        host: The server's address. By default OLLAMA_HOST, or else this machine.
        temperature: From 0, for the likeliest reply, to 2.
        seed: The seed of the model's sampling.
        concurrency: How many requests to send at once. The server works on OLLAMA_NUM_PARALLEL of them.
        timeout_s: How long to wait for each reply, the wait in the server's queue included.
        cache: The cache's folder. By default MESA_TIMA_CACHE, or else the user's cache folder.
    """

    def __init__(
        self,
        name: str,
        host: str | None = None,
        *,
        temperature: float = defaults.TEMPERATURE,
        seed: int = defaults.SEED,
        concurrency: int = defaults.CONCURRENCY,
        timeout_s: float = defaults.TIMEOUT_S,
        cache: StrPath | None = None,
    ) -> None:
        if not (0 <= temperature <= 2 and seed >= 0 and concurrency >= 1 and timeout_s > 0):
            raise TimaError(
                "Temperature must be from 0 to 2, the seed 0 or more, and concurrency and timeout positive."
            )
        self.name, self.temperature, self.seed = name, float(temperature), int(seed)
        self.server, self.concurrency = Server.at(host, timeout_s), concurrency
        self.host = self.server.host
        self._cache = Cache(cache)
        self._ledger = _Ledger()
        self._seeds_by_prompt = False
        self._unavailable: TimaError | None = None

    @property
    def calls(self) -> int:
        """The number of requests sent, retries included."""
        return self._ledger.calls

    @property
    def cache_hits(self) -> int:
        """The number of replies that needed no request."""
        return self._ledger.cache_hits

    @property
    def cost(self) -> Cost:
        """The cost of the distinct replies used so far, whether or not they came from the cache."""
        return functools.reduce(Cost.plus, self._ledger.costs.values(), Cost())

    def at(self, temperature: float) -> LLM:
        """Copy this model for varied answers. Each prompt gets its own seed, so like prompts differ too."""
        self.digest  # noqa: B018 (asked once, for both)
        other = copy.copy(self)
        other.temperature, other._seeds_by_prompt = float(temperature), True
        return other

    def with_new_counters(self) -> LLM:
        """Copy this model, with `calls`, `cache_hits` and `cost` of its own that start at zero."""
        other = copy.copy(self)
        other._ledger = _Ledger()
        return other

    def other_model(self, other: LLM | str) -> LLM:
        """Return another model with counters at zero. A name means one on this server, asked alike."""
        if isinstance(other, LLM):
            return other.with_new_counters()
        options: dict[str, Any] = {"seed": self.seed, "concurrency": self.concurrency}
        return LLM(
            other, self.host, timeout_s=self.server.timeout_s, cache=self._cache.folder.parent, **options
        )

    @cached_property
    def digest(self) -> str:
        """Which weights the name stands for: as the server says or, failing that, as it last said."""
        key = ["digest", short_name(self.name)]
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

    def ask[R: Reply](
        self,
        prompts: Sequence[Prompt],
        schema: Schemas[R],
        *,
        max_tokens: int = 512,
        label: str = "Asking",
    ) -> list[R]:
        """Get a valid reply to each prompt, in order, or raise a `TimaError`.

        Args:
            prompts: The questions. Each reply is cached as it arrives.
            schema: The shape of a reply: one for all prompts, or one for each.
            max_tokens: The longest reply.
            label: The progress bar's.
        """
        return cast(list[R], self._replies(self._jobs(prompts, schema, max_tokens), label))

    def try_ask[R: Reply](
        self,
        prompts: Sequence[Prompt],
        schema: Schemas[R],
        *,
        max_tokens: int = 512,
        label: str = "Asking",
    ) -> list[R | None]:
        """Ask as `ask` does, but give None where no reply is valid. A failing server is still an error."""
        return self._replies(self._jobs(prompts, schema, max_tokens), label, may_fail=True)

    def log_odds_of_yes(self, prompts: Sequence[Prompt], *, label: str = "Asking") -> list[float]:
        """Get ln(P(Yes) / P(No)) for the first word of the answer to each prompt."""
        task = yes_or_no_task(self.options(max_tokens=1))
        return [cast(Odds, odds).log_odds for odds in self._replies([(p, task) for p in prompts], label)]

    def embeddings(self, texts: Sequence[str]) -> list[list[float]]:
        """Get a vector for each text. The model must be one made for embedding."""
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

    def options(self, max_tokens: int) -> dict[str, float]:
        """Return every option that decides what the model writes, for a reply of at most `max_tokens`."""
        return SAMPLING | {"temperature": self.temperature, "seed": self.seed, "num_predict": max_tokens}

    def _embed(self, texts: list[str]) -> Sequence[Sequence[float]]:
        return self.server.call(self.name, lambda client: client.embed(self.name, texts).embeddings)

    def _jobs[R: Reply](
        self, prompts: Sequence[Prompt], schema: Schemas[R], max_tokens: int
    ) -> list[_Job[R]]:
        task = functools.cache(functools.partial(schema_task, options=self.options(max_tokens)))
        schemas = schema if isinstance(schema, Sequence) else [schema] * len(prompts)
        return list(zip(prompts, map(task, schemas), strict=True))

    def _key[R: Reply](self, job: _Job[R]) -> str:
        prompt, task = job
        return self._cache.name([self.digest, prompt, task.request, self._seeds_by_prompt])

    def _replies[R: Reply](self, jobs: list[_Job[R]], label: str, may_fail: bool = False) -> list[R | None]:
        for prompt, task in jobs:
            # The server would cut a long prompt silently. Hardly any text has under two bytes a token.
            limit_bytes = 2 * (CONTEXT_TOKENS - task.request["options"]["num_predict"])
            if (excess := len("".join(prompt).encode()) - limit_bytes) > 0:
                raise TimaError(f"The prompt is {excess:,} bytes too long for the model. Shorten its text.")
        keys = {job: self._key(job) for job in jobs}
        distinct = {key: job for job, key in keys.items()}
        replies: dict[str, R | None] = {}
        for key, (_, task) in distinct.items():
            # A line for the reply, and one for its cost.
            text, _, cost = (self._cache.read(key) or "").partition("\n")
            with suppress(ValueError, TypeError):  # absent, or damaged
                self._ledger.costs[key] = Cost(*json.loads(cost))
                replies[key] = None if may_fail and text == "null" else task.schema.model_validate_json(text)
        self._ledger.cache_hits += len(replies)
        if missing := {key: job for key, job in distinct.items() if key not in replies}:
            replies |= self._fetch_all(missing, label, may_fail)
        return [replies[keys[job]] for job in jobs]

    def _fetch_all[R: Reply](
        self, jobs: dict[str, _Job[R]], label: str, may_fail: bool
    ) -> dict[str, R | None]:
        if self._unavailable:
            raise self._unavailable
        stop, accounting, accounted_s = threading.Event(), threading.Lock(), time.monotonic()

        def fetch(key: str) -> tuple[str, R | None]:
            nonlocal accounted_s
            spent: list[Cost] = []
            try:
                reply = self.server.retry(
                    self.name, lambda faults: self._chat(client, *jobs[key], faults, spent), stop=stop
                )
            except NoValidReplyError:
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
        with self.server.connect() as client, ThreadPool(self.concurrency) as pool:
            try:
                with progress_bar(label, "call", len(jobs)) as bar:
                    for key, reply in pool.imap_unordered(fetch, jobs):
                        replies[key] = reply
                        bar.update()
            finally:
                stop.set()
        return replies

    def _chat[R: Reply](
        self,
        client: ollama.Client,
        prompt: Prompt,
        task: Task[R],
        faults: list[Exception],
        spent: list[Cost],
    ) -> R:
        question = prompt.question
        seed = self.seed
        if self._seeds_by_prompt:
            seed += zlib.crc32("".join(prompt).encode()) >> 2
        if rejected := [fault for fault in faults if isinstance(fault, BadReplyError)]:
            # The same request would bring the same reply.
            question += f"\n\nAn earlier answer was rejected ({rejected[-1]}). Answer briefly, as instructed."
            seed += 1_000_003 * len(rejected)
        request = task.request | {"options": task.request["options"] | {"seed": seed}}
        spent.append(Cost(calls=1))
        messages = [{"role": "system", "content": prompt.instructions}, {"role": "user", "content": question}]
        response = client.chat(self.name, messages, think=False, **request)
        spent[-1] = Cost(1, 0.0, response.prompt_eval_count or 0, response.eval_count or 0)
        if response.message.thinking and not response.message.content:
            raise TimaError(
                f"{self.name} spent its whole reply on thinking, which cannot be turned off in some models, "
                f"such as gpt-oss. Use one that can answer at once, such as {DEFAULT_MODEL}."
            )
        try:
            return task.read(response)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))[:80] or "reply"
            raise BadReplyError(f"{where}: {first['msg'][:200]}") from None

    def _served_digest(self, attempts: int) -> str:
        digests = self.server.digests(attempts)
        if digest := digests.get(short_name(self.name)):
            return digest
        raise TimaError(
            f"{self.server.lacks(self.name)} It has: {', '.join(sorted(digests)) or 'no models'}."
        )


@dataclass
class _Ledger:
    calls: int = 0
    cache_hits: int = 0
    costs: dict[str, Cost] = field(default_factory=dict)


type _Job[R: Reply] = tuple[Prompt, Task[R]]


def as_llm(llm: LLM | str, host: str | None = None) -> LLM:
    """Make a model whose counters start at zero, from its name or from another."""
    if isinstance(llm, str):
        return LLM(llm, host)
    if host is not None:
        raise TimaError("Give host to the LLM itself, or give the model by its name.")
    return llm.with_new_counters()
