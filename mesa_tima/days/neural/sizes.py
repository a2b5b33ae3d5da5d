"""The sizes of the networks and of their training. The defaults suit a CPU and a few thousand days."""

from dataclasses import dataclass

N_HEADS = 4  # of attention


@dataclass(frozen=True)
class Sizes:
    """What every network's training needs.

    Attributes:
        n_epochs: The most passes over the training days, when learning by likelihood or denoising.
        patience: How many epochs or rounds may pass without a better validation score.
        batch_days: The days in one step of learning.
        learning_rate: Its rate at the start. It falls linearly to a twentieth.
    """

    n_epochs: int = 30
    patience: int = 8
    batch_days: int = 64
    learning_rate: float = 3e-3


@dataclass(frozen=True)
class MoveSimSizes(Sizes):
    """MoveSim's sizes.

    Attributes:
        cell_km: The side of the square cells that are its locations.
        place_width: The length of a location's embedding.
        width: That of the attention layers and the gates. It is a multiple of 4.
        discriminator_width: That of the discriminator's embeddings.
        filters: The length in slots, and the number, of each of the discriminator's kinds of filter.
        n_discriminator_epochs: The most epochs of the discriminator's pretraining.
        pretraining_rate: Their learning rate.
        n_rounds: The most rounds of policy gradients.
        policy_rate: The generator's learning rate in them.
        n_rollouts: How many times a part of a day is completed to find its reward.
        rollout_slots: How many slots share one such reward.
        n_refreshes: How many times a round the discriminator learns from new generated days.
        n_fakes: How many days are generated each time.
        discriminator_rate: Its learning rate then.
    """

    n_epochs: int = 10
    cell_km: float = 1.0
    place_width: int = 16
    width: int = 32
    discriminator_width: int = 16
    filters: tuple[tuple[int, int], ...] = ((1, 16), (2, 16), (3, 16), (5, 16), (10, 8), (20, 8))
    n_discriminator_epochs: int = 3
    pretraining_rate: float = 1e-3
    n_rounds: int = 5
    policy_rate: float = 1e-4
    n_rollouts: int = 2
    rollout_slots: int = 6
    n_refreshes: int = 1
    n_fakes: int = 512
    discriminator_rate: float = 1e-3


@dataclass(frozen=True)
class ActSTDSizes(Sizes):
    """ActSTD's sizes.

    Attributes:
        width: The length of the hidden state.
        n_ode_steps: The midpoint steps in which the state is carried across a whole day's wait.
        flow_width: The width of the flow and of its attention blocks. It is a multiple of 4.
        n_flow_steps: The Runge-Kutta steps of the flow.
        n_rounds: The most rounds of GAIL.
        n_iterations: The batches of days that a round generates and learns from.
        n_ppo_epochs: The passes over each such batch.
        policy_rate: The generator's learning rate in them.
    """

    n_epochs: int = 20
    batch_days: int = 128
    learning_rate: float = 6e-3
    width: int = 32
    n_ode_steps: int = 3
    flow_width: int = 32
    n_flow_steps: int = 3
    n_rounds: int = 5
    n_iterations: int = 4
    n_ppo_epochs: int = 3
    policy_rate: float = 1e-4


@dataclass(frozen=True)
class DSTPPSizes(Sizes):
    """DSTPP's sizes.

    Attributes:
        width: The width of the encoders and the denoiser. It is a multiple of 4.
        n_layers: The layers of each of the three transformers.
        lstm_width: The width of the LSTM after each.
        n_diffusion_steps: The steps from noise to a visit.
        n_noisings: How many noisy copies of each visit a batch holds.
    """

    n_epochs: int = 26
    patience: int = 15
    learning_rate: float = 4e-3
    width: int = 32
    n_layers: int = 1
    lstm_width: int = 32
    n_diffusion_steps: int = 40
    n_noisings: int = 4


_PUBLISHED_FILTERS = (100, 200, 200, 200, 200, 100, 100, 100, 100, 100, 160, 160)
PUBLISHED_MOVESIM = MoveSimSizes(
    n_epochs=110,
    patience=20,
    batch_days=32,
    learning_rate=1e-4,
    place_width=256,
    width=64,
    discriminator_width=64,
    filters=tuple(zip((*range(1, 11), 15, 20), _PUBLISHED_FILTERS, strict=True)),
    n_discriminator_epochs=20,
    pretraining_rate=1e-6,
    n_rounds=30,
    n_rollouts=16,
    rollout_slots=1,
    n_refreshes=4,
    n_fakes=10_000,
    discriminator_rate=1e-5,
)
PUBLISHED_ACTSTD = ActSTDSizes(
    n_epochs=200,
    patience=20,
    learning_rate=1e-3,
    n_ode_steps=8,
    flow_width=64,
    n_flow_steps=8,
    n_rounds=625,
    n_iterations=8,
    n_ppo_epochs=10,
    policy_rate=3e-5,
)
PUBLISHED_DSTPP = DSTPPSizes(
    n_epochs=2000,
    patience=100,
    learning_rate=1e-3,
    width=64,
    n_layers=4,
    lstm_width=256,
    n_diffusion_steps=500,
    n_noisings=1,
)
