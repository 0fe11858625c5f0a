"""What `solve` needs of a problem."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from numpy.typing import ArrayLike

from ramp_models.algebra import BigM, Model, Values
from ramp_models.hyperplane import Hyperplane


@runtime_checkable
class Problem(Protocol):
    """A problem whose answer is a hyperplane."""

    def formulate(self, big_m: BigM = None) -> Model:
        """A model with the blocks `w` and `b`."""

    def fill_in(self, hyperplane: Hyperplane) -> Mapping[str, ArrayLike]:
        """The best values of all the model's blocks for this plane."""

    def objective(self, hyperplane: Hyperplane) -> float:
        """The plane's true cost, from the data alone."""

    def is_feasible(self, hyperplane: Hyperplane) -> bool:
        """Whether the plane meets the problem's constraints."""


def plane_in(values: Values) -> Hyperplane | None:
    return Hyperplane(values["w"], values["b"][0])


@dataclass(frozen=True)
class Formulation:
    """A model, with the ways from a plane to its values and back."""

    model: Model
    fill_in: Callable[[Hyperplane], Mapping[str, ArrayLike]]
    read: Callable[[Values], Hyperplane | None] = plane_in
    step: str | None = None
