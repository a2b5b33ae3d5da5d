"""Texts as unit vectors, whose dot products are cosine similarities."""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mesa_tima.llm.client import LLM

_TRIGRAM_DIMENSIONS = 1024


def embed(texts: Sequence[str], embedder: LLM | None = None) -> NDArray[np.float32]:
    """Turn texts into unit vectors, a row for each.

    Args:
        texts: The texts.
        embedder: An embedding model. Without one, letter trigrams are counted, which compares spelling only.
    """
    if embedder is not None and len(texts):
        vectors = np.array(embedder.embeddings(texts), np.float32)
    else:
        vectors = np.zeros((len(texts), _TRIGRAM_DIMENSIONS), np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            letters = f" {text.casefold()} ".encode()
            trigrams = [zlib.crc32(letters[i : i + 3]) % len(vector) for i in range(len(letters) - 2)]
            vector += np.bincount(np.array(trigrams, int), minlength=len(vector))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-30)
