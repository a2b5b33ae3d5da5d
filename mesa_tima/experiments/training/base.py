"""The model that training starts from, and whether this machine can train it."""

import hashlib
import math
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import httpx

from mesa_tima import defaults
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import resolve_path
from mesa_tima.memory import require_memory

EXTRA = ("torch", "transformers", "peft", "trl", "accelerate", "datasets")
# Weights in other formats are pickles, which run code as they load.
SAFE_FILES = ["*.json", "model*.safetensors", "*.jinja", "merges.txt", "tokenizer.model"]
# Beyond the weights. The second is the peak measured with the 135M model and its long patterns.
WORKING_BYTES, DPO_ON_CPU_BYTES = 4e9, 8e9


def require_extra() -> None:
    """Refuse to go on unless the libraries for training are installed."""
    if missing := [name for name in EXTRA if find_spec(name) is None]:
        raise TimaError(f'Training needs {", ".join(missing)}. Install the extra: pip install ".[train]"')


def fetch_base(base: str) -> Path:
    """Find the folder that `base` names, or download the model of that name from Hugging Face once."""
    from huggingface_hub import snapshot_download

    folder = resolve_path(base)
    try:
        if not folder.is_dir():
            folder = Path(snapshot_download(base, allow_patterns=SAFE_FILES, ignore_patterns="*/*"))
    except (OSError, ValueError, httpx.HTTPError) as error:
        raise TimaError(
            f"The base model {base} is not a folder, and Hugging Face does not serve it "
            f"({str(error).strip().splitlines()[0]}). Give a name such as {defaults.BASE_MODEL}, not "
            "Ollama's. A gated model needs `hf auth login`."
        ) from None
    if not (folder / "config.json").is_file() or not any(folder.glob("model*.safetensors")):
        raise TimaError(
            f"The base model {base} lacks config.json or weights as safetensors. Other formats are not "
            "loaded, since a pickle can run code."
        )
    return folder.resolve()


def weights_digest(folder: Path) -> str:
    """Hash the weights in a model's folder."""
    digest = hashlib.sha256()
    for path in sorted(folder.glob("model*.safetensors")):
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()[:32]


def require_room(folder: Path, has_rounds: bool) -> None:
    """Refuse a base model that will not fit in the free memory of this machine, or of its GPUs.

    Merging holds the weights in 32 bits and a copy in 16. A GPU holds them in 16 bits if it can.
    """
    import torch
    from safetensors import SafetensorError, safe_open

    n_weights = 0
    for path in folder.glob("model*.safetensors"):
        try:
            with safe_open(path, "pt") as tensors:
                n_weights += sum(math.prod(t.get_shape()) for t in map(tensors.get_slice, tensors.keys()))
        except SafetensorError as error:
            raise TimaError(f"{path} is damaged ({error}). Download it again.") from None
    what, advice = f"The {n_weights / 1e6:,.0f} million weights of the base model", "Choose a smaller --base."
    is_dpo_on_cpu = has_rounds and not torch.accelerator.is_available()
    require_memory(6 * n_weights + (DPO_ON_CPU_BYTES if is_dpo_on_cpu else WORKING_BYTES), what, advice)
    needed_bytes = (2 if has_fast_bfloat16() else 4) * n_weights + WORKING_BYTES
    for gpu in range(torch.cuda.device_count()):
        free_bytes, _ = torch.cuda.mem_get_info(gpu)
        if needed_bytes > free_bytes:
            raise TimaError(
                f"{what} need about {needed_bytes / 1e9:,.1f} GB, and the {torch.cuda.get_device_name(gpu)} "
                f"has {free_bytes / 1e9:,.1f} GB free. Stop what else uses it (`ollama ps` lists Ollama's "
                "models), or choose a smaller --base."
            )


def has_fast_bfloat16() -> bool:
    """Tell whether the hardware computes in bfloat16. Where that is emulated, 32 bits are faster."""
    import torch

    if torch.cuda.is_available():
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return not torch.accelerator.is_available() and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def ollama_template(tokenizer: Any) -> tuple[str, str]:
    """Write the tokenizer's chat format as an Ollama template, and find the token that ends a reply.

    Ollama ignores the format in imported files, and would send the model bare text.
    """
    system, user, assistant = (
        {"role": role, "content": f"{{{{ .{field} }}}}"}
        for role, field in (("system", "System"), ("user", "Prompt"), ("assistant", "Response"))
    )

    def render(*messages: dict[str, str], opens_reply: bool = True) -> str:
        text = tokenizer.apply_chat_template(
            list(messages), tokenize=False, add_generation_prompt=opens_reply
        )
        # Where the tokenizer adds a first token by itself, so does Ollama.
        return text.removeprefix(tokenizer.decode(tokenizer("").input_ids))

    ending = render(system, user, assistant, opens_reply=False).partition(assistant["content"])[2]
    asking = f"{{{{ if .System }}}}{render(system, user)}{{{{ else }}}}{render(user)}{{{{ end }}}}"
    return asking + assistant["content"] + ending, ending.strip()
