"""The networks of "Enhanced TSMixer Model for the Prediction and Control of Particulate Matter", as printed."""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import nn

from dustcast_models.modelling.search_space import Dimension, Space
from dustcast_models.papers.networks import Shape, film, mixers, sequence
from dustcast_models.papers.neural import NeuralForecaster


class _MixerStudy(NeuralForecaster):
    """A day of every channel as z-scores, Adam at 0.0001, and batches of 32."""

    defaults: ClassVar[Mapping[str, Any]] = {"learning_rate": 1e-4, "max_shown": 128_000}
    search_space: ClassVar[Space] = {
        **NeuralForecaster.search_space,
        "learning_rate": Dimension(3e-5, 1e-2, default=1e-4, log=True),
    }


class TSMixerPaper(_MixerStudy):
    name = "tsmixer-paper"
    defaults: ClassVar[Mapping[str, Any]] = {"blocks": 2, "max_shown": 512_000}

    def build(self, shape: Shape) -> nn.Module:
        return mixers.TSMixer(shape, self.options["blocks"], output_layer=False)


class ETSMixerPaper(TSMixerPaper):
    """Its output is trained with the asymmetric loss, so it is the `cautious` value."""

    name = "e-tsmixer-paper"
    points_are_cautious = True

    def build(self, shape: Shape) -> nn.Module:
        return mixers.TSMixer(shape, self.options["blocks"], output_layer=True)


class LstmFc(_MixerStudy):
    name = "lstm-fc"
    defaults: ClassVar[Mapping[str, Any]] = {"hidden": 64}

    def build(self, shape: Shape) -> nn.Module:
        return sequence.Lstm(shape, [self.options["hidden"]])


class Transformer(_MixerStudy):
    name = "transformer"
    defaults: ClassVar[Mapping[str, Any]] = {"width": 32, "layers": 2}

    def build(self, shape: Shape) -> nn.Module:
        return sequence.Transformer(shape, self.options["width"], self.options["layers"])


class FiLM(_MixerStudy):
    name = "film"
    defaults: ClassVar[Mapping[str, Any]] = {"order": 32, "modes": 16, "covariates": []}

    def build(self, shape: Shape) -> nn.Module:
        return film.FiLM(shape, self.options["order"], self.options["modes"])


class LightTS(_MixerStudy):
    name = "lightts"
    defaults: ClassVar[Mapping[str, Any]] = {"hidden": 32}

    def build(self, shape: Shape) -> nn.Module:
        return mixers.LightTS(shape, self.options["hidden"])
