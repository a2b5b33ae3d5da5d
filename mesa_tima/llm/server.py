"""The connection to an Ollama server: requests with bounded retries, and advice when they fail."""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass

import httpx
import ollama

from mesa_tima.errors import TimaError

ATTEMPTS = 4
FIRST_PAUSE_S = 1.0
_LISTING_TIMEOUT_S = 10.0
_FAULTS = (ollama.ResponseError, ConnectionError, httpx.HTTPError, ValueError, TypeError)


class BadReplyError(ValueError):
    """The server worked, but what the model wrote does not fit the schema."""


class NoValidReplyError(TimaError):
    """Every try ended in a `BadReplyError`."""


def short_name(model: str) -> str:
    """Spell a model's name as the server compares it: in lower case, and without ":latest"."""
    return model.lower().removesuffix(":latest")


@dataclass
class Server:
    """Sends requests to one Ollama server.

    Attributes:
        host: Its address.
        timeout_s: How long to wait for each reply, the wait in the server's queue included.
    """

    host: str
    timeout_s: float

    @classmethod
    def at(cls, host: str | None, timeout_s: float) -> Server:
        """Name the server at `host`, or else at OLLAMA_HOST, or else on this machine."""
        return cls(host or os.environ.get("OLLAMA_HOST") or "http://127.0.0.1:11434", timeout_s)

    def __str__(self) -> str:
        return self.host.rpartition("@")[2]  # without any password

    def connect(self, timeout_s: float | None = None) -> ollama.Client:
        """Open a client, to be used in a `with` block."""
        # Prompts for this machine must not travel through a proxy that the environment names.
        direct = {f"all://{name}": None for name in ("localhost", "127.0.0.1", "[::1]", "0.0.0.0")}
        try:
            return ollama.Client(self.host, timeout=timeout_s or self.timeout_s, mounts=direct)
        except ValueError, httpx.InvalidURL:
            raise TimaError(f"{self} is not a server's address, such as localhost:11434.") from None

    def call[T](
        self,
        model: str,
        request: Callable[[ollama.Client], T],
        attempts: int = ATTEMPTS,
        timeout_s: float | None = None,
    ) -> T:
        """Make one request about a model on a connection of its own, as `retry` does."""
        with self.connect(timeout_s) as client:
            return self.retry(model, lambda _: request(client), attempts)

    def digests(self, attempts: int = ATTEMPTS) -> dict[str, str | None]:
        """List the digest of each of the server's models, by its `short_name`."""
        listing = self.call(
            "", lambda client: client.list(), attempts, min(self.timeout_s, _LISTING_TIMEOUT_S)
        )
        return {short_name(model.model or ""): model.digest for model in listing.models}

    def retry[T](
        self,
        model: str,
        attempt: Callable[[list[Exception]], T],
        attempts: int = ATTEMPTS,
        stop: threading.Event | None = None,
    ) -> T:
        """Try something until it works, pausing longer each time.

        Args:
            model: The model's name, for the advice.
            attempt: Makes the request. It is given the faults so far.
            attempts: The most tries.
            stop: Gives up early when set.

        Raises:
            TimaError: With advice, if no try works or the server refuses for good.
        """
        stop = stop or threading.Event()
        faults: list[Exception] = []
        while True:
            try:
                return attempt(faults)
            except _FAULTS as fault:
                faults.append(fault)
            last = faults[-1]
            status = last.status_code if isinstance(last, ollama.ResponseError) else 500
            is_refused = status < 500 and status != 429
            pause_s = 0 if isinstance(last, BadReplyError) else FIRST_PAUSE_S * 2 ** (len(faults) - 1)
            if is_refused or len(faults) == attempts or stop.wait(pause_s):
                error = NoValidReplyError if isinstance(last, BadReplyError) else TimaError
                raise error(self._advice(model, last, len(faults))) from None

    def lacks(self, model: str) -> str:
        """Say that the server has no such model, and how to get it."""
        return f"The server at {self} has no model {model}. Get it with `ollama pull {model}`."

    def _advice(self, model: str, fault: Exception, tries: int) -> str:
        resume = "Replies so far are cached, so running again resumes."
        match fault:
            case BadReplyError() if model.lower().endswith((":cloud", "-cloud")):
                return (
                    f"{model} gave no valid reply in {tries} tries ({fault}). Ollama's cloud models are not "
                    "held to a schema, so use a model that runs on your own server."
                )
            case BadReplyError():
                return (
                    f"{model} gave no valid reply in {tries} tries ({fault}). Try a larger model, or a "
                    "newer Ollama."
                )
            case ConnectionError():
                return (
                    f"No Ollama server answers at {self}. Start one with `ollama serve`, or name another "
                    "with --host."
                )
            case httpx.TimeoutException():
                return (
                    f"The server at {self} timed out. Check that it is alive, raise --timeout, or lower "
                    "--concurrency: unless OLLAMA_NUM_PARALLEL is raised on the server, it answers one "
                    f"request at a time, and the others wait. {resume}"
                )
            case ollama.ResponseError(status_code=404) if model in str(fault.error):
                return self.lacks(model)
            case ollama.ResponseError(status_code=429):
                return f"The server at {self} is too busy (429). Wait, or lower --concurrency. {resume}"
            case ollama.ResponseError() if "unsupported architecture" in str(fault.error).lower():
                return (
                    f"The Ollama at {self} cannot import this kind of model ({fault.error}). Version 0.24 "
                    "cannot import Qwen3, for one. Choose another --base, such as a Llama or SmolLM2 model."
                )
        return (
            f"The server at {self} failed: {str(fault)[:200]!r}. Check that it is Ollama, and read its log. "
            f"{resume}"
        )
