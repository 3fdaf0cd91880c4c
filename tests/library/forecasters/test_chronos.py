"""The real pipeline around a tiny network with random weights, so that nothing is downloaded."""

import numpy as np
import pytest

from dustcast_models.errors import DustcastError
from dustcast_models.forecasters import create_forecaster
from dustcast_models.forecasters.storage import load_forecaster, save_forecaster
from dustcast_models.modelling.forecaster import Spec
from tests.library.streets import assert_sound, changed, issue


def test_chronos_serves_from_a_folder_of_weights(panel, tmp_path):
    chronos = pytest.importorskip("chronos.chronos2", reason="Chronos-2 is not installed")
    forecasting = {
        "context_length": 2048,
        "quantiles": [n / 20 for n in range(1, 20)],
        "max_output_patches": 4,
        "use_reg_token": True,
    }
    forecasting |= dict.fromkeys(("output_patch_size", "input_patch_size", "input_patch_stride"), 16)
    config = chronos.Chronos2CoreConfig(
        d_model=8, vocab_size=2, d_kv=4, d_ff=8, num_layers=1, num_heads=2, chronos_config=forecasting
    )
    chronos.Chronos2Model(config).save_pretrained(tmp_path / "weights")
    model = create_forecaster("chronos-2", Spec(options={"weights": str(tmp_path / "weights")}))
    model.fit([])
    save_forecaster(model, tmp_path / "model")
    issued = issue(load_forecaster(tmp_path / "model"), changed(panel, np.s_[0], names=["pm10"]))
    assert set(issued.models) == {"chronos-2"} and not issued.failures
    assert_sound(issued.forecast, np.s_[:, 0])
    assert np.isnan(issued.forecast.q50[0, 1]).all()
    assert (issued.forecast.q50[1:, 1].mean(axis=1) > 1.5 * issued.forecast.q50[1:, 0].mean(axis=1)).all()

    with pytest.raises(DustcastError, match="Cannot load Chronos-2"):
        create_forecaster("chronos-2", Spec(options={"weights": str(tmp_path / "model")})).fit([])
