"""The layers that the networks share."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from mesa_tima.days.neural.sizes import N_HEADS


def mlp(*widths: int, activation: type[nn.Module] = nn.ReLU) -> nn.Sequential:
    """Make linear layers of these widths, from input to output, with an activation between each two."""
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), activation())]
    return nn.Sequential(*layers[:-1])


def padded(values: Tensor, is_stop: Tensor) -> Tensor:
    """Spread one row for each stop into a table by day and stop, with zeros as padding."""
    table = values.new_zeros(*is_stop.shape, *values.shape[1:])
    table[is_stop] = values
    return table


def attend(query: Tensor, key: Tensor, value: Tensor, n_heads: int, is_causal: bool = True) -> Tensor:
    """Apply attention with several heads to tensors by day, position and feature."""
    query, key, value = (each.unflatten(2, (n_heads, -1)).transpose(1, 2) for each in (query, key, value))
    return scaled_dot_product_attention(query, key, value, is_causal=is_causal).transpose(1, 2).flatten(2)


class CausalTransformer(nn.Module):
    """Lets each stop attend to itself and to the earlier stops of its day.

    Most days are far shorter than the longest, so only the attention itself works on padded days.
    """

    def __init__(self, width: int, n_layers: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.projections = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width)) for _ in range(n_layers)
        )
        self.mixers = nn.ModuleList(nn.Linear(width, width) for _ in range(n_layers))
        self.feed_forwards = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), mlp(width, 2 * width, width)) for _ in range(n_layers)
        )
        self.dropout = nn.Dropout(dropout)

    def forward(self, stops: Tensor, is_stop: Tensor) -> Tensor:
        """Encode `stops`, which has a row for each true entry of `is_stop`."""
        for project, mix, feed_forward in zip(self.projections, self.mixers, self.feed_forwards, strict=True):
            query, key, value = padded(project(stops), is_stop).chunk(3, -1)
            stops = stops + self.dropout(mix(attend(query, key, value, N_HEADS)[is_stop]))
            stops = stops + self.dropout(feed_forward(stops))
        return stops
