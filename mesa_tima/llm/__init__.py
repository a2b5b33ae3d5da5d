"""The one way to ask a language model: through Ollama, with a cache, validation and bounded retries."""

from mesa_tima.llm.client import LLM, Prompt, Reply

__all__ = ["LLM", "Prompt", "Reply"]
