"""Optional dependencies."""

from importlib.util import find_spec

_PACKAGES = {"plot": "matplotlib", "dask": "distributed"}


def has_extra(extra: str) -> bool:
    return find_spec(_PACKAGES[extra]) is not None


def require_extra(extra: str) -> None:
    if not has_extra(extra):
        raise ValueError(f"this needs the {extra!r} extra: run `pip install 'ramp-models[{extra}]'`")
