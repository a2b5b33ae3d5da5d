"""ActSTD's continuous normalising flow, which gives the density of a step in the plane."""

import math

import torch
from torch import Tensor, nn
from torchdiffeq import odeint


class Flow(nn.Module):
    """Carries a standard normal point, at time 0, along a learned velocity to a step, at time 1.

    Args:
        n_conditions: The length of what the velocity is conditioned on.
        width: The width of its two hidden layers.
        n_steps: The solver's steps. They are fixed, since adaptive ones would tie a day to its batch.
    """

    def __init__(self, n_conditions: int, width: int, n_steps: int) -> None:
        super().__init__()
        self.n_steps = n_steps
        self.conditioning = nn.Linear(n_conditions, 2 * width + 2)
        self.timing = nn.Linear(1, 2 * width + 2, bias=False)
        self.first, self.second = nn.Linear(2, width, bias=False), nn.Linear(width, width, bias=False)
        self.last = nn.Linear(width, 2, bias=False)

    def sample(self, normal: Tensor, conditions: Tensor) -> Tensor:
        """Turn standard normal points into steps, one for each row of `conditions`."""
        biases = self.conditioning(conditions)
        times = torch.linspace(0, 1, self.n_steps + 1).to(normal)
        return odeint(lambda time, xy: self._layers(time, xy, biases)[-1], normal, times, method="rk4")[-1]

    def log_density(self, steps: Tensor, conditions: Tensor) -> Tensor:
        """Return the log density of each step, by carrying it back and summing the velocity's divergence."""
        biases = self.conditioning(conditions)
        # The trace of the Jacobian is bilinear in the slopes of the two hidden layers.
        paths = self.second.weight * (self.first.weight @ self.last.weight).T

        def change(time: Tensor, state: Tensor) -> Tensor:
            first, second, velocity = self._layers(time, state[:, :2], biases)
            divergence = (((1 - second**2) @ paths) * (1 - first**2)).sum(1, keepdim=True)
            return torch.cat([velocity, divergence], 1)

        times = torch.linspace(1, 0, self.n_steps + 1).to(steps)
        state = odeint(change, nn.functional.pad(steps, (0, 1)), times, method="rk4")[-1]
        return state[:, 2] - state[:, :2].square().sum(1) / 2 - math.log(2 * math.pi)

    def _layers(self, time: Tensor, xy: Tensor, biases: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return both hidden layers, and the velocity."""
        to_first, to_second, drift = (biases + self.timing(time.reshape(1))).split(
            [self.first.out_features, self.second.out_features, 2], 1
        )
        first = (self.first(xy) + to_first).tanh()
        second = (self.second(first) + to_second).tanh()
        return first, second, self.last(second) + drift
