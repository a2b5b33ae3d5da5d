"""What a model is asked, the shape of its reply, and what the reply cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

# A small model nests JSON in a string unless it must begin with a capital, and it parrots any example. Other
# text is no fault, so this binds the server and not the reply.
Sentence = Annotated[str, Field(json_schema_extra={"pattern": r'^[A-Z][^"\\\n]{10,150}$'})]


class Prompt(NamedTuple):
    """Holds one question. Put what many share in `instructions`, which the server then reads only once."""

    instructions: str
    question: str


class Reply(BaseModel):
    """The base of a reply's schema. Servers do not enforce all of a schema, so every reply is validated."""

    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class Cost(NamedTuple):
    """What replies took when they were first asked for. Calls that overlap share their seconds."""

    calls: int = 0
    seconds: float = 0.0
    prompt_tokens: int = 0
    reply_tokens: int = 0

    def plus(self, other: Cost) -> Cost:
        """Add two costs."""
        return Cost._make(a + b for a, b in zip(self, other, strict=True))


@dataclass(frozen=True, eq=False)
class Narrowed[R: Reply]:
    """A reply that the server is held to more tightly, without the cost of making a class for each prompt.

    Only `reply` is validated, so whoever asks must check the rest.
    """

    reply: type[R]
    json_schema: dict[str, Any]


type Schema[R: Reply] = type[R] | Narrowed[R]
type Schemas[R: Reply] = Schema[R] | Sequence[Schema[R]]
