"""The three networks on their own, on invented days with a planted pattern."""

import copy
import functools
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from mesa_tima.days.neural import sizes
from mesa_tima.errors import TimaError
from mesa_tima.vocabulary import INTENTS

with suppress(ImportError):  # the `train_extra` fixture then skips, or fails in CI
    import torch

    from mesa_tima.days.neural import fitting, gail, network
    from mesa_tima.days.neural.actstd import ActSTDNetwork
    from mesa_tima.days.neural.dstpp import DSTPPNetwork
    from mesa_tima.days.neural.flow import Flow
    from mesa_tima.days.neural.grid import STAY, Grid
    from mesa_tima.days.neural.movesim import MoveSimNetwork
    from mesa_tima.days.neural.sequences import Days, Noise, mismatch

pytestmark = pytest.mark.usefixtures("train_extra")
NAMES = ["movesim", "actstd", "dstpp"]
FOOD, ARTS, RETAIL = map(INTENTS.index, ("food", "arts", "retail"))
CAFE, MUSEUM, MARKET = (3.5, 0.5), (3.5, 4.5), (-3.5, 1.5)


def planted(n_days, seed):
    """Weekdays have a café at 8:15 and then a museum at 14:15. Weekends have only a market, at 11:15."""
    rng = np.random.default_rng(seed)
    is_weekend = np.arange(n_days) % 2 == 1
    home = torch.tensor(rng.uniform(-1, 1, (n_days, 2)))
    days = Days.starting(home, home, torch.zeros(n_days, dtype=bool), torch.tensor(5 * is_weekend)).with_room(
        2
    )
    kinds = [((495, 855), (FOOD, ARTS), (CAFE, MUSEUM)), ((675, 0), (RETAIL, 0), (MARKET, MARKET))]
    minute, intent, xy = (np.array(each)[is_weekend.astype(int)] for each in zip(*kinds, strict=True))
    days.minute[:, 1:] = torch.tensor(minute + rng.uniform(0, 10, minute.shape))
    days.intent[:, 1:], days.xy[:, 1:] = torch.tensor(intent), torch.tensor(xy + rng.normal(0, 0.2, xy.shape))
    days.n_visits[:] = torch.tensor(2 - is_weekend)
    return days.to(torch.device("cpu"))


def untrained(name, n_days=256, **changes):
    cls, small = {
        "movesim": (
            MoveSimNetwork,
            sizes.MoveSimSizes(
                n_epochs=10, batch_days=16, learning_rate=0.02, width=16, n_rounds=1, n_fakes=64
            ),
        ),
        "actstd": (
            ActSTDNetwork,
            sizes.ActSTDSizes(n_epochs=40, batch_days=64, learning_rate=0.02, n_flow_steps=2, n_rounds=1),
        ),
        "dstpp": (DSTPPNetwork, sizes.DSTPPSizes(n_epochs=45, learning_rate=0.01, n_diffusion_steps=20)),
    }[name]
    days = planted(n_days, 0), planted(min(n_days, 32), 1)
    with fitting.seeded(0):
        return cls(replace(small, **changes), *days), *days


def about(name):
    return {"model": name, "city": "", "trajectories": "", "sizes": {}}


@pytest.fixture(scope="module")
def trained():
    @functools.cache
    def fit(name):
        model, *days = untrained(name)
        stage = next(each for each in model.stages(*days) if each.name in ("likelihood", "denoising"))
        with fitting.seeded(0):
            for epoch in range(stage.n_epochs):
                stage.run_epoch(epoch)
        return model.eval()

    return lambda name: copy.deepcopy(fit(name))


def generated(model, starts, first_key=0):
    with torch.no_grad():
        keys = np.arange(first_key, first_key + len(starts), dtype=np.uint64)
        return model.generate(starts, Noise(keys, starts.minute))


@pytest.mark.parametrize("name", NAMES)
def test_a_planted_pattern_is_recovered(trained, name):
    real = planted(200, 2)

    def share_right(model):
        days = generated(model, real)
        cut = days.with_room(2)
        is_right = ((cut.minute - real.minute).abs() < 90) & ((cut.xy - real.xy).norm(dim=-1) < 1.5)
        if name != "dstpp":  # which has no intents
            is_right &= cut.intent == real.intent
        return float(((is_right | ~real.is_visit).all(1) & (days.n_visits == real.n_visits)).float().mean())

    assert share_right(untrained(name)[0].eval()) < 0.05
    assert share_right(trained(name)) > 0.7


@pytest.mark.parametrize("name", NAMES)
def test_no_prediction_sees_the_future(trained, name):
    model, days = trained(name), planted(8, 3)[::2].with_room(3)
    other = days[:].with_room(3)
    other.minute[:, 2:], other.intent[:, 2:] = torch.tensor([1000.0, 1200.0]), RETAIL
    other.xy[:, 2:], other.n_visits[:] = torch.tensor(MARKET), 3

    def predictions(days):
        """What is predicted up to the first visit, and what is predicted after the second."""
        if name == "movesim":
            by_slot = model.generator.log_likelihoods(model.grid.to_slots(days), model.grid)
            return by_slot[:, :28], by_slot[:, 35:]
        if name == "actstd":
            by_stop = model.log_likelihoods(days[:], torch.zeros(len(days), model.sizes.width))
            return by_stop[:, 0], by_stop[:, 2]
        by_stop = model.encode(days).unflatten(0, (len(days), -1))
        return by_stop[:, :2], by_stop[:, 2]

    (early, late), (other_early, other_late) = predictions(days), predictions(other)
    assert torch.allclose(early, other_early, atol=1e-4) and not torch.allclose(late, other_late, atol=0.01)


def test_movesims_chances_of_a_slots_actions_sum_to_one(trained):
    """They would not if a slot's own action reached its prediction."""
    model = trained("movesim")
    day = model.grid.to_slots(planted(1, 3))
    options = [(STAY, day.home[0]), (0, day.home[0])]
    options += [(intent, cell) for intent, cell in model.grid.visits.nonzero().tolist() if intent > 1]
    slots = day.take(torch.zeros(len(options), dtype=int))
    slots.action[:, 16], slots.cell[:, 16] = torch.tensor(options).T
    assert model.generator.log_likelihoods(slots, model.grid)[:, 16].exp().sum().item() == pytest.approx(1)


def test_actstd_draws_its_first_waits_by_its_own_likelihood():
    model, n_days = untrained("actstd")[0].eval(), 4000
    with torch.no_grad():
        model.rate_head.bias -= 1.5
        starts = planted(1, 0)[torch.zeros(n_days, dtype=int)].with_room(0)
        seeds = torch.zeros(n_days, model.sizes.width)
        at_home = model.log_likelihoods(starts[:1], seeds[:1]).exp().item()
        days = model.generate(starts, Noise(np.arange(n_days, dtype=np.uint64), seeds), seeds)
    assert 0.05 < at_home < 0.5 and (days.n_visits == 0).float().mean() == pytest.approx(at_home, abs=0.025)


def test_the_flows_density_is_that_of_its_samples():
    with fitting.seeded(0), torch.no_grad():
        flow, conditions = Flow(3, 8, 4), torch.randn(1, 3)
        flow.last.weight *= 4
        points = torch.cartesian_prod(*[torch.linspace(-10, 10, 101)] * 2)
        mass = flow.log_density(points, conditions).exp() * 0.2**2
        samples = flow.sample(torch.randn(20_000, 2), conditions)
    assert mass.sum() == pytest.approx(1, abs=0.005)
    assert torch.allclose(mass @ points, samples.mean(0), atol=0.04)
    assert torch.allclose(mass @ points**2, samples.square().mean(0), rtol=0.04)


@pytest.mark.parametrize("name", NAMES)
def test_a_day_does_not_depend_on_its_batch(trained, name):
    model, starts = trained(name).double(), planted(40, 4).to(torch.device("cpu"), torch.float64)
    whole, part = generated(model, starts)[31:34], generated(model, starts[31:34], first_key=31)
    assert torch.allclose(whole.xy, part.xy, 0, 1e-9) and torch.allclose(whole.minute, part.minute, 0, 1e-9)


def test_visits_in_one_half_hour_take_the_next_slots_and_none_is_lost():
    days = planted(1, 0).with_room(5)
    days.minute[0], days.n_visits[0] = torch.tensor([0, 5, 10, 95, 1430, 1435]), 5
    days.intent[0, 1:] = FOOD
    slots = Grid(1.0, days, days).to_slots(days)
    assert (slots.action[0] != STAY).nonzero().flatten().tolist() == [0, 1, 3, 46, 47]


def test_movesims_relations_by_hand():
    days = planted(4, 0)
    days.xy[:] = torch.tensor([[(0.5, 0.5), CAFE, MUSEUM], [(0.5, 0.5), MARKET, MARKET]] * 2)
    grid = Grid(1.0, days, days)
    market, home, cafe, museum = range(4)
    transitions, nearness, likeness = grid.relations
    assert transitions.nonzero().tolist() == [[home, market], [home, cafe], [cafe, museum]]
    assert nearness[cafe, museum] / nearness[cafe, cafe] == pytest.approx(1 / (1 + 4))
    assert torch.equal(likeness, torch.eye(4))
    with pytest.raises(TimaError, match=r"cells of 0\.001 km.*at most 2,000.*cell_km=0\.002"):
        Grid(0.001, planted(1000, 0), days)


def test_movesims_discriminator_learns_to_tell_spoilt_days():
    model, training, validation = untrained("movesim", pretraining_rate=0.01)
    with fitting.seeded(0):
        model.stages(training, validation)[0].run_epoch(0)
        real = model.grid.to_slots(validation)
        assert (model.eval().discriminator(real) > model.discriminator(model.corrupted(real))).sum() > 24


def test_movesims_policy_gradient_favours_what_the_discriminator_likes():
    model, days, _ = untrained("movesim", 32, rollout_slots=24, n_rollouts=1)
    model.discriminator.forward = lambda slots: 2.0 * (slots.action == RETAIL).sum(1) - 4
    optimiser, before = network.adam(model.generator.parameters(), 0.02), generated(model, days)
    with fitting.seeded(0):
        for _ in range(4):
            model.reinforce(optimiser, days)
    assert (generated(model, days).intent == RETAIL).sum() > 2 * (before.intent == RETAIL).sum() > 0


def test_gail_favours_what_its_discriminator_likes():
    model, *days = untrained("actstd", 32, policy_rate=0.01, batch_days=16, n_iterations=3, n_ppo_epochs=2)
    real, before, judge = days[0], generated(model, days[0]), model.gail.discriminator
    with fitting.seeded(0):
        model.gail._learn_to_discriminate(network.adam(judge.parameters(), 0.01), real, before)
        assert judge(real)[real.is_stop].mean() > judge(before)[before.is_stop].mean() + 0.2
        model.gail._learn_to_discriminate = lambda *_: None
        judge.forward = lambda days: 4.0 * (days.intent.roll(-1, 1) == RETAIL) - 2
        model.stages(*days)[-1].run_epoch(0)
    after = generated(model, real)
    old, new = ((each.intent[each.is_visit] == RETAIL).float().mean() for each in (before, after))
    assert new > 1.5 * old > 0


def test_the_mismatch_of_days_by_hand():
    days = planted(8, 0)
    all_home = replace(days, intent=days.intent.where(~days.is_visit, 0))
    assert mismatch(days, days) == pytest.approx(0, abs=1e-6)
    assert mismatch(all_home, days) == pytest.approx(np.log(2) / 5)


def test_ppo_by_hand():
    rewards, values = torch.tensor([[1.0, 2.0, 9.0]]), torch.tensor([[0.5, 1.0, 9.0]])
    found = gail.advantages(rewards, values, torch.tensor([[True, False, False]]))
    assert found[0, :2].tolist() == pytest.approx([1 + 0.98 * 1 - 0.5 + 0.98 * 0.95 * (2 - 1), 2 - 1])
    ratios, gains = torch.tensor([2, 2, 0.5, 1.1]), torch.tensor([1.0, -1, -1, 1])
    assert gail.clipped_objective(ratios.log(), gains).tolist() == pytest.approx([1.25, -2, -0.75, 1.1])


@pytest.mark.parametrize("name", ["movesim", "actstd"])  # which have several stages and optimisers
def test_an_interrupted_fit_resumes_to_the_same_weights(name, tmp_path, monkeypatch):
    changes = {
        "movesim": {"n_rounds": 2, "n_discriminator_epochs": 1, "n_fakes": 16, "rollout_slots": 48},
        "actstd": {"n_rounds": 2, "n_iterations": 1, "n_ppo_epochs": 1, "batch_days": 16},
    }[name]
    monkeypatch.setattr(fitting, "best_device", lambda: torch.device("cpu"))  # a GPU's sums vary
    write, states = fitting.Weights.write, []

    def fit(checkpoint):
        model, *days = untrained(name, 16, n_epochs=1, **changes)
        return fitting.fit(model, *days, about(name), tmp_path / checkpoint)

    def write_and_stop(weights, path):
        write(weights, path)
        states.append(weights.fingerprint)
        if path.name == "killed":
            raise KeyboardInterrupt

    monkeypatch.setattr(fitting.Weights, "write", write_and_stop)
    whole, n_epochs = fit("whole"), len(states)
    for _ in range(n_epochs):
        with pytest.raises(KeyboardInterrupt):
            fit("killed")
    assert fit("killed").fingerprint == whole.fingerprint and states[:n_epochs] == states[n_epochs:]


def test_a_stage_stops_early_and_keeps_its_best_weights(tmp_path):
    model, *days = untrained("dstpp", patience=2)
    scores, bias = iter([5, 4, 3, 3.5, 3.1, 0]), model.time_embedding.bias
    stage = network.Stage("counting", 9, [], lambda epoch: bias.data.fill_(epoch + 1), lambda: next(scores))
    model.stages = lambda *_: [stage]
    weights = fitting.fit(model, *days, about("dstpp"), tmp_path / "checkpoint")
    assert weights.about["diagnostics"]["counting_epochs"] == 4
    assert (weights.tensors()["time_embedding.bias"] == 2).all()


def test_a_loss_that_stops_being_finite_is_an_error(tmp_path):
    model, *days = untrained("dstpp", learning_rate=1e30)
    with pytest.raises(TimaError, match="stopped being finite"):
        fitting.fit(model, *days, about("dstpp"), tmp_path / "checkpoint")


@pytest.mark.parametrize("name", NAMES)
def test_the_published_sizes_learn(name):
    small, *days = untrained(name, 8)
    model = type(small)(getattr(sizes, f"PUBLISHED_{name.upper()}"), *days)
    model.loss(days[0]).backward()
    assert sum(each.grad.square().sum() for each in model.parameters() if each.grad is not None) > 0
