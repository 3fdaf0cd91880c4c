import sys

import numpy as np
import pytest
import torch

from dustcast_models.data.gaps import fill_forward, fill_window, interpolate_gaps, last_value
from dustcast_models.errors import DustcastError
from dustcast_models.forecasters import create_forecaster
from dustcast_models.modelling import samples
from dustcast_models.modelling.accelerator import resolve_device
from dustcast_models.modelling.distribution import normal_expectile
from dustcast_models.modelling.forecaster import Spec
from dustcast_models.modelling.samples import select_samples, training_labels
from dustcast_models.modelling.trainer import Schedule, asymmetric_loss, seeded, train_network
from tests.library.streets import changed, street

N = np.nan


def test_gaps():
    values = np.array([[N, 1, N, 3, N, N, N, 7, N], [N] * 9], dtype=np.float32)
    np.testing.assert_array_equal(fill_forward(values), [[N, 1, 1, 3, 3, 3, 3, 7, 7], [N] * 9])
    np.testing.assert_array_equal(fill_window(values), [[1, 1, 1, 3, 3, 3, 3, 7, 7], [N] * 9])
    np.testing.assert_array_equal(interpolate_gaps(values, 2), [[N, 1, 2, 3, N, N, N, 7, N], [N] * 9])
    np.testing.assert_array_equal(last_value(values), [7, N])


@pytest.mark.parametrize("every", [1, 4])
def test_a_day_is_judged_against_the_sites_own_rate(every):
    panel = street(10, sites=1)
    panel = changed(panel, np.s_[:, np.arange(panel.length) % every > 0])
    panel = changed(changed(panel, np.s_[:, 2 * 96 + 20 : 2 * 96 + 28]), np.s_[:, 5 * 96 + 20 : 5 * 96 + 32])
    known = (~np.isnan(training_labels(panel, "pm25"))).reshape(10, 96).mean(axis=1)
    assert known[5] == 0
    assert 0.85 < known[2] < 1 and known[3] == 1


def test_samples_pair_an_origin_with_what_followed(panel):
    chosen = select_samples([panel], Spec(), limit=500)
    ((_, (rows, columns)),) = chosen.parts
    assert len(chosen) == 500
    inside = columns < panel.length - 24
    np.testing.assert_array_equal(chosen.truth[inside, 1, 23], panel.values["pm10"][rows[inside], columns[inside] + 24])
    earlier, later = chosen.split()
    assert chosen.times[earlier].max() + 600 * 60 <= chosen.times[later].min()


def test_a_large_history_is_sampled_by_site(panel, monkeypatch):
    monkeypatch.setattr(samples, "_MOST_CELLS", 2 * panel.length)
    ((part, _),) = select_samples([panel], Spec()).parts
    assert len(part.sites) == 2


def fit_constant(targets, split, schedule, penalty=1):
    network = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(network.weight)
    with seeded(0):
        result = train_network(
            network, lambda batch: asymmetric_loss(network.weight[0], targets[batch], penalty).mean(), split, schedule
        )
    return network.weight.item(), result


def test_training_keeps_the_weights_that_were_best_on_held_out_samples():
    schedule = Schedule(1000, learning_rate=0.02, check_every=5, patience=2)
    value, result = fit_constant(torch.tensor([5.0, 1.0]), (np.array([0]), np.array([1])), schedule)
    assert value == pytest.approx(1, abs=0.06)
    assert result.steps == result.best_step + 10


def test_training_stops_when_its_time_is_spent():
    _, result = fit_constant(torch.ones(2), (np.array([0]), np.array([1])), Schedule(1000, seconds=1e-9))
    assert result.steps == 1


def test_divergence_is_reported():
    with pytest.raises(DustcastError, match="diverged"):
        fit_constant(torch.full((2,), N), (np.array([0]), np.array([1])), Schedule(3))


def test_the_asymmetric_loss_finds_the_expectile():
    targets = torch.from_numpy(np.random.default_rng(0).normal(size=4000))
    schedule = Schedule(150, 4000, learning_rate=0.02, averaging=0.9)
    value, _ = fit_constant(targets, (np.arange(4000), np.arange(0)), schedule, penalty=3)
    assert value == pytest.approx(normal_expectile(3), abs=0.04)


def test_devices(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert resolve_device("auto") == "cpu"
    with pytest.raises(DustcastError, match="no GPU"):
        resolve_device("cuda")


def test_an_unknown_model_and_a_missing_extra_are_explained(monkeypatch):
    with pytest.raises(DustcastError, match="The models are: e-tsmixer"):
        create_forecaster("tsmixr", Spec())
    monkeypatch.setitem(sys.modules, "chronos", None)
    monkeypatch.delitem(sys.modules, "dustcast_models.forecasters.chronos", raising=False)
    with pytest.raises(DustcastError, match=r"dustcast\[chronos\]"):
        create_forecaster("chronos-2", Spec())
