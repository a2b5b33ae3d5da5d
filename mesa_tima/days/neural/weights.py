"""Fitted weights, as a safetensors file that says what was fitted to what."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import check_version, replacing_file

# The `train` extra is imported where it is used, so that a model can say that it is missing.
if TYPE_CHECKING:
    from torch import Tensor

# Raise it when a network or its input changes, since earlier weights then mean something else.
VERSION = 1
_FORMAT = "mesa-tima weights"
_DIFFERENCES = {
    "model": "are another model's",
    "city": "were fitted to another city",
    "trajectories": "were fitted to other trajectories",
    "sizes": "were fitted with another network setting",
}


@dataclass(frozen=True, repr=False)
class Weights:
    """Holds a network's weights. They can leak the trajectories that they were fitted to.

    Attributes:
        content: The bytes of the safetensors file.
        about: Its `model`, `city`, `trajectories` and `sizes`, and the fit's `diagnostics`. An unfinished
            fit has `progress` in place of the last.
        source: The file from which they were read, for messages.
    """

    content: bytes
    about: dict[str, Any]
    source: str = "memory"

    @classmethod
    def of(cls, tensors: Mapping[str, Tensor], about: dict[str, Any]) -> Self:
        """Pack tensors, from any device, with what is to be said about them."""
        from safetensors.torch import save

        text = json.dumps(about)
        copies = {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
        metadata = {"format": _FORMAT, "version": str(VERSION), "about": text}
        return cls(save(copies, metadata), json.loads(text))

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a file that `write` wrote. Any other is a `TimaError`, and nothing in it is ever run."""
        from safetensors import SafetensorError, safe_open

        try:
            with safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
            if metadata.get("format") != _FORMAT:
                raise ValueError("it is some other program's")
            check_version(path, int(metadata["version"]), VERSION)
            return cls(path.read_bytes(), dict(json.loads(metadata["about"])), str(path))
        except TimaError:
            raise
        except (OSError, KeyError, TypeError, ValueError, SafetensorError) as error:
            raise TimaError(
                f"{path} is damaged, or is no file of mesa-tima's weights ({error}). Remove it to fit again, "
                "or name another file as the weights."
            ) from None

    def write(self, path: Path) -> None:
        """Write the file whole or not at all, readable by its owner alone."""
        with replacing_file(path) as draft:
            draft.touch(0o600)
            draft.write_bytes(self.content)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the numbers, without what is said about them."""
        header_bytes = 8 + int.from_bytes(self.content[:8], "little")
        return hashlib.sha256(self.content[header_bytes:]).hexdigest()[:32]

    def tensors(self) -> dict[str, Tensor]:
        """Unpack the tensors, on the CPU."""
        from safetensors.torch import load

        return load(self.content)

    def check(self, wanted: Mapping[str, Any], part: str = "diagnostics") -> None:
        """Refuse weights that are not of the `wanted` model, city, trajectories and sizes, or lack `part`."""
        wanted = json.loads(json.dumps(wanted))
        faults = [words for name, words in _DIFFERENCES.items() if self.about.get(name) != wanted[name]]
        if part not in self.about:
            faults.append("are from another step of a fit")
        if faults:
            raise TimaError(
                f"The weights in {self.source} {faults[0]}. Name another file as the weights, or remove this "
                "one to fit again."
            )
