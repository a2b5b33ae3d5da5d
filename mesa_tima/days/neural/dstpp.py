"""DSTPP (Yuan et al. 2023): transformers encode a day so far, and diffusion draws its next wait and place."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from mesa_tima.clock import DAY_MINUTES
from mesa_tima.days.neural.layers import CausalTransformer, mlp, padded
from mesa_tima.days.neural.network import DayNetwork, Stage, adam
from mesa_tima.days.neural.sequences import (
    N_PLACE_FEATURES,
    N_TIME_FEATURES,
    Days,
    Noise,
    following,
    grow,
    place_features,
    squash,
    stretch,
    time_features,
)
from mesa_tima.days.neural.sizes import DSTPPSizes

_N_BRANCH_LAYERS, _VALIDATION_NOISINGS = 3, 16
# A wait is coded between -1 and the code of midnight. A day that has no more visits has the code 1.
_MIDNIGHT_CODE, _END_THRESHOLD = 0.5, 0.75
_LARGEST_CODE_OF_A_WAIT = 0.9999


class Encoder(nn.Module):
    """Encodes each stop and those before it, by a causal transformer and then an LSTM."""

    def __init__(self, sizes: DSTPPSizes) -> None:
        super().__init__()
        self.transformer = CausalTransformer(sizes.width, sizes.n_layers, dropout=0.1)
        self.lstm = nn.LSTM(sizes.width, sizes.lstm_width, batch_first=True)
        self.projection = nn.Linear(sizes.lstm_width, sizes.width)

    def forward(self, stops: Tensor, is_stop: Tensor) -> Tensor:
        """Encode `stops`, which has a row for each true entry of `is_stop`."""
        stops = self.transformer(stops, is_stop)
        states, _ = self.lstm(padded(stops, is_stop))
        return stops + self.projection(states[is_stop])


class Branch(nn.Module):
    """The denoiser's layers for either the wait or the place, which has `n_inputs` numbers."""

    def __init__(self, n_inputs: int, width: int) -> None:
        super().__init__()
        inputs = [n_inputs + 1, *[width] * (_N_BRANCH_LAYERS - 1)]
        self.layers = nn.ModuleList(nn.Linear(each, width) for each in inputs)
        self.last = nn.Linear(width, width)
        self.conditioning = nn.Linear(2 * width, _N_BRANCH_LAYERS * width)
        self.history_attention = nn.Linear(3 * width, width)
        self.attention = nn.Linear(width, 2)
        self.head = mlp(width, width, width, n_inputs + 1)

    def forward(self, noisy: Tensor, step: Tensor, conditions: tuple[Tensor, ...]) -> Tensor:
        """Encode noisy values, given the diffusion step's embedding and each layer's view of the history."""
        hidden = torch.cat([noisy, noisy.norm(dim=-1, keepdim=True)], -1)
        for layer, condition in zip(self.layers, conditions, strict=True):
            hidden = (layer(hidden) + step + condition).relu_()
        return self.last(hidden)

    def predict(self, noisy: Tensor, encoded: tuple[Tensor, Tensor], step: Tensor, history: Tensor) -> Tensor:
        """Mix both branches' encodings by co-attention, and predict this branch's part from the mixture."""
        place_weight = self.attention((history + step).relu_()).softmax(-1)[..., 1:]
        output = self.head(torch.lerp(*encoded, place_weight))
        # A factor on the input lets a small network learn how long steps are, whatever their direction.
        return output[..., 1:] + output[..., :1] * noisy


class DSTPPNetwork(DayNetwork):
    """Draws each next wait and step of a day by a diffusion that is conditioned on the day so far.

    The denoiser predicts the noise through a skip connection, as √(1 - ᾱ)·x + √ᾱ·output. Without it, the few
    steps of a small model lose the shares of the data's modes, such as the chance that the day ends.
    """

    sizes: DSTPPSizes
    code_limits: Tensor  # the largest size of each number of a code
    signal: Tensor  # ᾱ: the share of the variance that is signal, before the first step and after each

    def __init__(self, sizes: DSTPPSizes, training: Days, validation: Days) -> None:
        super().__init__(sizes, training, validation)
        width = sizes.width
        self.time_embedding = nn.Linear(N_TIME_FEATURES, width)
        self.place_embedding = mlp(N_PLACE_FEATURES, width, width)
        self.encoders = nn.ModuleList(Encoder(sizes) for _ in ("time", "place", "both"))
        self.step_embedding = mlp(16, width, width, activation=nn.GELU)
        self.wait_branch, self.place_branch = Branch(1, width), Branch(2, width)
        steps = squash(following(training.xy) - training.xy)[training.goes_on]
        self.step_unit = max(float(steps.square().mean().sqrt()), 0.1)
        longest = float(steps.abs().max()) / self.step_unit
        self.register_buffer("code_limits", torch.tensor([1, longest, longest]), persistent=False)
        progress = torch.linspace(0, 1, sizes.n_diffusion_steps + 1)
        cosine = torch.cos((progress + 0.008) / 1.008 * torch.pi / 2) ** 2
        self.register_buffer("signal", (cosine / cosine[0]).clamp(min=1e-6), persistent=False)

    def encode(self, days: Days) -> Tensor:
        """Return, for each stop, the encodings of its day's times, places and both, up to and with it."""
        is_stop = days.is_stop
        time = self.time_embedding(time_features(days)[is_stop])
        place = self.place_embedding(place_features(days, self.spread_km)[is_stop])
        inputs = zip(self.encoders, (time, place, time + place), strict=True)
        return torch.stack([encoder(stops, is_stop) for encoder, stops in inputs], 1)

    def denoiser(self, encodings: Tensor) -> Callable[[Tensor, Tensor | int], Tensor]:
        """Return the function of noisy codes and their diffusion step, from 1, for these histories."""
        branches = self.wait_branch, self.place_branch
        conditions = [
            branch.conditioning(encodings[:, [own, 2]].flatten(1)).chunk(_N_BRANCH_LAYERS, -1)
            for own, branch in enumerate(branches)
        ]
        histories = [branch.history_attention(encodings.flatten(1)) for branch in branches]
        frequencies = torch.arange(1, 9).to(self.signal)
        angles = self.signal.sqrt().clamp(max=1).acos()[:, None] * frequencies**1.5
        embeddings = self.step_embedding(torch.cat([angles.sin(), angles.cos()], 1))

        def denoise(noisy: Tensor, step: Tensor | int) -> Tensor:
            embedding = nn.functional.embedding(torch.as_tensor(step, device=noisy.device), embeddings)
            wait, place = noisy[..., :1], noisy[..., 1:]
            encoded = (
                self.wait_branch(3 * wait, embedding, conditions[0]),
                self.place_branch(place, embedding, conditions[1]),
            )
            parts = zip(branches, (wait, place), histories, strict=True)
            return torch.cat([each.predict(own, encoded, embedding, past) for each, own, past in parts], -1)

        return denoise

    def loss(self, days: Days) -> Tensor:
        """Return the squared error of denoising each stop's next wait and step, as a mean over days."""
        n_noisings = self.sizes.n_noisings if self.training else _VALIDATION_NOISINGS
        clean = self._codes(days).expand(n_noisings, -1, -1)
        step = torch.randint(1, len(self.signal), clean.shape[:2], device=clean.device)
        signal, noise = self.signal[step, None], torch.randn_like(clean)
        noisy = signal.sqrt() * clean + (1 - signal).sqrt() * noise
        wanted = signal.sqrt() * noise - (1 - signal).sqrt() * clean
        errors = self.denoiser(self.encode(days))(noisy, step) - wanted
        squares = errors.square().mean(0)
        return (squares[:, 0].sum() + squares[days.goes_on[days.is_stop], 1:].sum()) / len(days)

    def _codes(self, days: Days) -> Tensor:
        """Code what follows each stop as a wait from -1 to 1, and a step east and north of unit variance."""
        share = (following(days.minute) - days.minute).clamp(min=0) / (DAY_MINUTES - days.minute)
        wait = share ** (1 / _wait_power(days.stop_number)) * (1 + _MIDNIGHT_CODE) - 1
        step = squash(following(days.xy) - days.xy) / self.step_unit
        # The end of a day has no step. Any one value in its place would draw the real steps towards it.
        step = step.where(days.goes_on[..., None], torch.randn_like(step))
        return torch.cat([wait.where(days.goes_on, 1)[..., None], step], -1)[days.is_stop]

    def generate(self, starts: Days, noise: Noise) -> Days:
        """Draw a whole day from each start. Its visits have no intents."""

        def next_visit(days: Days, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            latest = self.encode(days).unflatten(0, (len(days), -1))[:, -1]
            code, now = self._sample(latest, rows, noise), days.minute[:, -1]
            share = ((code[:, 0] + 1) / (1 + _MIDNIGHT_CODE)).clamp(max=_LARGEST_CODE_OF_A_WAIT)
            wait = (share ** _wait_power(days.n_visits) * (DAY_MINUTES - now)).clamp(min=1)
            xy = (days.xy[:, -1] + stretch(code[:, 1:] * self.step_unit)).clamp(*self.corners)
            return (now + wait).where(code[:, 0] < _END_THRESHOLD, DAY_MINUTES), torch.full_like(rows, -1), xy

        return grow(starts, next_visit)

    def _sample(self, encodings: Tensor, rows: Tensor, noise: Noise) -> Tensor:
        """Draw a code for each history by ancestral sampling, clipping each estimate of the clean one."""
        denoise, signal = self.denoiser(encodings), self.signal.tolist()
        draws = noise.normal(rows, 3 * len(signal)).unflatten(1, (-1, 3))
        code = draws[:, 0]
        for step in range(len(signal) - 1, 0, -1):
            now, before = signal[step], signal[step - 1]
            clean = now**0.5 * code - (1 - now) ** 0.5 * denoise(code, step)
            clean = clean.clamp(-self.code_limits, self.code_limits)
            beta = 1 - now / before
            mean = (before**0.5 * beta * clean + (1 - beta) ** 0.5 * (1 - before) * code) / (1 - now)
            code = mean + beta**0.5 * draws[:, step]
        return clean

    def stages(self, training: Days, validation: Days) -> list[Stage]:
        """List its one stage, of denoising."""
        optimiser = adam(self.parameters(), self.sizes.learning_rate, decay=0.01, beta2=0.99)
        return [self.supervised_stage("denoising", optimiser, 1.0, training, validation)]


def _wait_power(stop_number: Tensor) -> Tensor:
    """Return the root by which a wait is coded. Those between visits are often minutes, unlike the first."""
    return torch.where(stop_number == 0, 1, 3)
