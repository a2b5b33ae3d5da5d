"""The two kinds of question: one whose reply follows a schema, and one whose answer is Yes or No."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import ollama

from mesa_tima.llm.messages import Narrowed, Reply, Schema
from mesa_tima.llm.server import BadReplyError


@dataclass(frozen=True, eq=False)
class Task[R: Reply]:
    """Holds what is sent with every prompt of a kind, and how a response becomes a reply."""

    request: dict[str, Any]
    schema: type[R]
    read: Callable[[ollama.ChatResponse], R]


def schema_task[R: Reply](schema: Schema[R], options: dict[str, float]) -> Task[R]:
    """Make the task of replying in JSON that fits a schema, under these sampling options."""
    held = schema if isinstance(schema, Narrowed) else Narrowed(schema, schema.model_json_schema())
    request = {"format": held.json_schema, "options": options}
    return Task(request, held.reply, lambda got: held.reply.model_validate_json(got.message.content or ""))


class Odds(Reply):
    """Holds ln(P(Yes) / P(No)) for the first word of an answer."""

    log_odds: float


def yes_or_no_task(options: dict[str, float]) -> Task[Odds]:
    """Make the task of giving the odds of Yes, under these sampling options."""
    return Task({"logprobs": True, "top_logprobs": 20, "options": options}, Odds, _read_odds)


def _read_odds(response: ollama.ChatResponse) -> Odds:
    tokens = (response.logprobs[0].top_logprobs or ()) if response.logprobs else ()
    if not tokens:
        raise BadReplyError("no log-probabilities, which old servers and hosted models do not give")
    yes, no = ([t.logprob for t in tokens if t.token.strip().lower() == word] for word in ("yes", "no"))
    if not (yes or no):
        raise BadReplyError("neither Yes nor No")
    # A word that is not listed is at most as likely as the last one that is.
    rarest = [min(token.logprob for token in tokens)]
    return Odds(log_odds=float(np.logaddexp.reduce(yes or rarest) - np.logaddexp.reduce(no or rarest)))
