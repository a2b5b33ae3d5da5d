"""Handing one stage of training to a process of its own."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mesa_tima.errors import TimaError

Messages = list[dict[str, str]]
Example = dict[str, Messages]


class Job(NamedTuple):
    """Describes one stage's work: to train `adapter` on `examples`, if any, and export `base` with it.

    Training begins at the adapter `start_from`, if one is named.
    An example has a `prompt`, and a `completion` (fine-tuning) or a `chosen` and a `rejected` reply (DPO).
    """

    base: str
    export_to: str
    probes: list[Messages]
    adapter: str = ""
    examples: Sequence[Example] = ()
    start_from: str = ""
    learning_rate: float = 0.0
    seed: int = 0


def chat(**turns: str) -> Messages:
    """Make a conversation from its turns by role, such as `system` and `user`."""
    return [{"role": role, "content": content} for role, content in turns.items()]


def run_job(job: Job, workspace: Path, threads: int | None) -> dict[str, Any]:
    """Run a job in a process of its own, on every GPU if it trains.

    Returns:
        The training `log`, Ollama's `template` and `stop`, and the `probes` with their replies.
    """
    import torch

    path = workspace / "job.json"
    path.write_text(json.dumps(job._asdict()))
    n_gpus = torch.cuda.device_count() if job.examples else 0
    command = [sys.executable, "-P"]
    if n_gpus > 1:
        command += ["-m", "accelerate.commands.launch", "--multi_gpu", f"--num_processes={n_gpus}"]
    command += ["-m", f"{__package__}.lora", str(path)]
    # Offline, since all is on disk by now, and trl would report its use to Hugging Face.
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    # glibc would hand each large tensor's pages back and fault them in again, which doubles a step on a CPU.
    environment |= {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**32)}
    environment |= {"OMP_NUM_THREADS": str(threads)} if threads else {}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=2, env=environment) as process:
        status = process.wait()
    if status:
        error = path.with_name("error.txt")
        reason = (
            error.read_text("utf-8") if error.exists() else f"it ended with {status}, perhaps out of memory"
        )
        raise TimaError(f"The training process failed: {reason.removeprefix('TimaError: ')}")
    return json.loads(path.with_name("result.json").read_bytes())
