"""The benchmark runner, its suites and its reports."""

from ramp_models.bench.cases import Instance, Known, Method
from ramp_models.bench.runner import load, run

__all__ = ["Instance", "Known", "Method", "load", "run"]
