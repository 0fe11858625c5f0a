"""What `solve` and `heuristic` return."""

from dataclasses import dataclass, field

from ramp_backends.certificate import Status, relative_gap
from ramp_models.arrays import Floats
from ramp_models.hyperplane import Hyperplane

__all__ = ["Interrupted", "Progress", "Result", "StartReport", "Stats", "Status", "relative_gap"]


@dataclass(frozen=True)
class Progress:
    """The incumbent and the bound at one moment. Observers get the solution too; a trace does not keep it."""

    seconds: float
    objective: float | None
    bound: float
    hyperplane: Hyperplane | None = None
    values: dict[str, Floats] | None = None

    @property
    def gap(self) -> float:
        return relative_gap(self.objective, self.bound)


@dataclass(frozen=True)
class StartReport:
    """What became of the start. `accepted` is None where the engine does not tell, or none ran."""

    objective: float | None
    accepted: bool | None = None
    feasible: bool = True

    def __str__(self) -> str:
        if not self.feasible:
            return "infeasible, not used"
        fate = {True: "accepted", False: "not accepted", None: "acceptance unknown"}[self.accepted]
        return f"{self.objective:.7g}, {fate}"


@dataclass
class Stats:
    """Counts and sizes. The root bound and the `unverified_` fields are the engine's own word."""

    nodes: int = 0  # the engine's
    search_nodes: int = 0  # the native searches', also when they tighten a model
    root_bound: float | None = None
    rounds: int = 0
    columns: int = 0
    rows: int = 0
    binaries: int = 0
    big_m: float | None = None  # the largest in the model
    unverified_status: str | None = None
    unverified_bound: float | None = None


@dataclass(frozen=True)
class Result:
    """A checked answer: docs/results.md says what each field promises."""

    status: Status
    stopped_by: str
    objective: float | None
    bound: float
    backend: str
    seconds: float
    hyperplane: Hyperplane | None = None
    values: dict[str, Floats] | None = None
    start: StartReport | None = None
    reason: str | None = None  # why a run that met no limit still has no proof
    dropped_columns: tuple[int, ...] = ()
    steps: tuple[str, ...] = ()
    trace: tuple[Progress, ...] = ()
    timings: dict[str, float] = field(default_factory=dict)
    stats: Stats = field(default_factory=Stats)

    @property
    def gap(self) -> float:
        return relative_gap(self.objective, self.bound)

    def __str__(self) -> str:
        solved = self.objective is not None
        lines = {
            "status": f"{self.status} (stopped by {self.stopped_by})",
            "reason": self.reason,
            "objective": solved and f"{self.objective:.7g}",
            "bound": f"{self.bound:.7g}",
            "gap": solved and f"{self.gap:.4%}",
            "time": f"{self.seconds:.3f} s",
            "backend": self.backend,
            "start": self.start,
            "steps": "; ".join(self.steps),
            "dropped": self.dropped_columns and f"dependent columns {list(self.dropped_columns)}, counted from 0",
        }
        return "\n".join(f"{name:<10} {text}" for name, text in lines.items() if text)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run. `result` is the best found so far."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return f"best objective so far: {self.result.objective}"
