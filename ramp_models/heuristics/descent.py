"""The default heuristic."""

from collections.abc import Iterator
from typing import Protocol

from ramp_backends.adapter import Stop
from ramp_models.blas import one_blas_thread
from ramp_models.incumbent import FramedIncumbent
from ramp_models.problems import NormSeparation

FINISHED = "the heuristic's end"


class Descent(Protocol):
    def begin(self) -> None:
        """Gives the incumbent the plain plane that any search needs to set out from."""

    def rounds(self) -> Iterator[bool]:
        """Improves the incumbent a little at each step, and yields whether the default effort has been spent."""

    def refit(self) -> None:
        """Moves the incumbent exactly onto its local optimum."""


def new_descent(incumbent: FramedIncumbent, seed: int) -> Descent:
    if isinstance(incumbent.problem, NormSeparation):
        from ramp_models.heuristics.tangent_descent import TangentDescent

        return TangentDescent(incumbent, seed)
    from ramp_models.heuristics.margin_descent import MarginDescent

    return MarginDescent(incumbent, seed)


@one_blas_thread()
def descend(incumbent: FramedIncumbent, seed: int) -> str:
    method = new_descent(incumbent, seed)
    for enough in method.rounds():
        if incumbent.ledger.out_of_time:
            return Stop.TIME_LIMIT
        if enough or incumbent.ledger.proved:
            break
    method.refit()
    return FINISHED
