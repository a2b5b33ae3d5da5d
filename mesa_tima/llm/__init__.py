"""The one way to ask a language model: through Ollama, with a cache, validation and bounded retries."""

from mesa_tima.llm.client import DEFAULT_MODEL, LLM, as_llm
from mesa_tima.llm.embedding import embed
from mesa_tima.llm.messages import Cost, Narrowed, Prompt, Reply, Sentence

__all__ = ["DEFAULT_MODEL", "LLM", "Cost", "Narrowed", "Prompt", "Reply", "Sentence", "as_llm", "embed"]
