"""From a command's options to a problem."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ramp_models as rm
from ramp_models import data
from ramp_models.arrays import Floats
from ramp_models.cli.options import COLUMNS, LAYOUT, pick, refuse_given
from ramp_models.cli.output import say

PROBLEMS = {
    "ramp": ("RampLoss", ("C",)),
    "hard-margin": ("HardMargin", ("C",)),
    "lsp": ("LinearSeparation", ()),
    "norm": ("NormSeparation", ("p",)),
}


@dataclass(frozen=True)
class Instance:
    """A problem on scaled data, and the way back to the file's units."""

    problem: Any
    scaling: data.Scaling
    settings: dict[str, Any]

    def __str__(self) -> str:
        name, *rest = self.settings.items()
        return f"{'problem':<10} " + ", ".join([name[1], *(f"{key}={value}" for key, value in rest)])


def read_dataset(file: Path, options: dict[str, Any], *, err: bool = False) -> data.Dataset:
    dataset = data.read(file, **pick(options, *COLUMNS, *LAYOUT))
    say(dataset.description, err=err)
    return dataset


def build_instance(X: Floats, y: Floats, options: dict[str, Any], *, err: bool = False) -> Instance:
    kind, names = PROBLEMS[options["problem"]]
    refuse_given(tuple({"C", "p"} - set(names)), f"on --problem {options['problem']}")
    scaled, scaling = data.scale(X, options["scale"])
    settings = pick(options, "problem", *names, "scale")
    if settings.get("p") == float("inf"):
        settings["p"] = "inf"  # JSON has no infinity
    instance = Instance(getattr(rm, kind)(scaled, y, **pick(options, *names)), scaling, settings)
    say(str(instance), err=err)
    return instance
