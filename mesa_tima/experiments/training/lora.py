"""One stage of training, as a process of its own: `python -m mesa_tima.experiments.training.lora JOB.json`.

So `accelerate` can start one for each GPU, and their memory is free again when Ollama wants it.
"""

import json
import os
import sys
import threading
import time
from pathlib import Path
from typing import Any

import datasets
import torch
import transformers
from peft import LoraConfig, PeftModel, get_peft_model
from peft.helpers import disable_input_dtype_casting
from trl import DPOConfig, DPOTrainer, SFTConfig, SFTTrainer

from mesa_tima.errors import TimaError
from mesa_tima.experiments.training.base import has_fast_bfloat16, ollama_template
from mesa_tima.experiments.training.jobs import Job

RANK = 32
BETA = 0.1
BATCH_SIZE = 4
PROBE_TOKENS = 16


def learn(job: Job, tokenizer: Any) -> dict[str, float] | None:
    """Train the adapter and save it. Returns what was logged, in the first process only."""
    in_bfloat16 = has_fast_bfloat16()
    on_cpu = not torch.accelerator.is_available()
    model = _load(job.base, torch.bfloat16 if in_bfloat16 else torch.float32)
    if on_cpu:  # where the fused kernel's backward pass is the slower
        model.set_attn_implementation("eager")
    transformers.set_seed(job.seed)
    if job.start_from:
        # DPO's reference is then a frozen copy of this adapter: the model of the round before.
        model = PeftModel.from_pretrained(model, job.start_from, is_trainable=True)
    else:
        config = LoraConfig(task_type="CAUSAL_LM", r=RANK, lora_alpha=2 * RANK, target_modules="all-linear")
        model = get_peft_model(model, config)
    is_dpo = "chosen" in job.examples[0]
    settings: dict[str, Any] = {
        "output_dir": job.export_to,
        "learning_rate": job.learning_rate,
        "num_train_epochs": 1,
        "warmup_steps": 0.03,
        "per_device_train_batch_size": BATCH_SIZE // 2 if is_dpo else BATCH_SIZE,
        "max_length": None,
        "bf16": in_bfloat16,
        "use_cpu": on_cpu,
        # A third more work, for the memory that DPO's long prompts need.
        "activation_checkpointing": is_dpo or not on_cpu,
        "ddp_find_unused_parameters": False,
        "save_strategy": "no",  # the trainer's checkpoints are pickles
        "logging_steps": 0.1,
        "report_to": "none",
        "disable_tqdm": False,
        "seed": job.seed,
    }
    shared = {"train_dataset": datasets.Dataset.from_list(job.examples), "processing_class": tokenizer}
    trainer: Any = (
        # DPO alone is as content to lower both days' likelihoods. The second term holds up the real one's.
        DPOTrainer(model, args=DPOConfig(beta=BETA, loss_type=["sigmoid", "sft"], **settings), **shared)
        if is_dpo
        else SFTTrainer(
            model, args=SFTConfig(train_sampling_strategy="group_by_length", **settings), **shared
        )
    )
    started_s = time.monotonic()
    with disable_input_dtype_casting(model, active=in_bfloat16):  # autocast would only cast them back
        trainer.train()
    if not trainer.is_world_process_zero():
        return None
    model.save_pretrained(job.adapter, selected_adapters=["default"], save_embedding_layers=False)
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    return {"first_loss": losses[0], "last_loss": losses[-1], "training_s": time.monotonic() - started_s}


def export(job: Job, tokenizer: Any) -> dict[str, Any]:
    """Write the merged model as Ollama reads it, and return how the unmerged one answers the probes."""
    # In 16 bits, small updates would be rounded away as they are added.
    model = _load(job.base, torch.float32)
    if job.adapter:
        model = PeftModel.from_pretrained(model, job.adapter, torch_device="cpu")
    replies = [_greedy_reply(model, tokenizer, messages) for messages in job.probes]
    merged = model.merge_and_unload() if job.adapter else model
    merged.to(torch.float16).save_pretrained(job.export_to)
    tokenizer.save_pretrained(job.export_to)
    # Ollama looks for these where older transformers kept them, and silently takes defaults otherwise.
    path = Path(job.export_to, "config.json")
    config = json.loads(path.read_bytes())
    rope = config.get("rope_parameters") or {}
    if "rope_theta" in rope:
        config["rope_theta"] = rope["rope_theta"]
    if rope.get("rope_type", "default") != "default":
        config["rope_scaling"] = rope
    path.write_text(json.dumps(config))
    template, stop = ollama_template(tokenizer)
    return {"template": template, "stop": stop, "probes": list(zip(job.probes, replies, strict=True))}


def _load(folder: str, dtype: torch.dtype) -> Any:
    return transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=dtype, use_safetensors=True, trust_remote_code=False
    )


def _greedy_reply(model: Any, tokenizer: Any, messages: list[dict[str, str]]) -> list[tuple[str, float]]:
    """Generate the likeliest tokens in turn, with their probabilities."""
    inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
    reply = model.generate(
        **inputs,
        max_new_tokens=PROBE_TOKENS,
        do_sample=False,
        repetition_penalty=1.0,
        output_logits=True,
        return_dict_in_generate=True,
    )
    tokens = []
    for logits in reply.logits:
        probability, token = logits[0].softmax(0).max(0)
        text = tokenizer.decode(token, skip_special_tokens=True)
        if not text or "\ufffd" in text:  # the end, or part of a character, which Ollama does not list
            break
        tokens.append((text, probability.item()))
    return tokens


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # a pipe that closes when the parent dies
    os._exit(1)


def main(path: Path) -> None:
    """Do the job that the JSON file at `path` describes, and write its result or its error next to it."""
    threading.Thread(target=_end_with_parent, daemon=True).start()
    job = Job(**json.loads(path.read_bytes()))
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    datasets.disable_progress_bars()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(job.base, trust_remote_code=False)
        if not tokenizer.chat_template:
            raise TimaError("The base model has no chat format. Choose its instruction-tuned version.")
        log = learn(job, tokenizer) if job.examples else {}
        if log is not None:
            path.with_name("result.json").write_text(json.dumps({"log": log, **export(job, tokenizer)}))
    except Exception as error:
        path.with_name("error.txt").write_text(f"{type(error).__name__}: {error}", "utf-8")
        if not isinstance(error, TimaError):
            raise
        sys.exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
