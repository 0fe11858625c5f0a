"""A 2-D picture of the data with a plane, its margins and its outliers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ramp_models.arrays import Floats, Matrix
from ramp_models.bench.plots.canvas import literal, new_figure
from ramp_models.data.scaling import usual_cells
from ramp_models.hyperplane import Hyperplane
from ramp_models.problems.checks import checked_features, checked_labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_VECTOR_POINTS = 2000


def plot_plane(
    X: Any,
    y: ArrayLike,
    hyperplane: Hyperplane,
    *,
    feature_names: Sequence[str] | None = None,
    margins: bool = True,
    cap: float = 2.0,
) -> "Figure":
    """The points `X` of classes `y`, and the `hyperplane`, on axes called `feature_names`.

    More than two features are projected onto w and the widest direction across it.
    With `margins`, the lines `w @ x + b = +-1` are drawn and the points with a margin below `1 - cap` are ringed.
    Without, the misclassified points are ringed.
    """
    figure = new_figure(7, 5.5)
    features = checked_features(X)
    signs, classes = checked_labels(y, features.shape[0])
    d = features.shape[1]
    if feature_names is None:
        feature_names = list(getattr(X, "columns", [f"feature {j + 1}" for j in range(d)]))
    if len(hyperplane.w) != d or len(feature_names) != d:
        raise ValueError(f"the data has {d} features, but w has {len(hyperplane.w)} and the names {len(feature_names)}")
    points, normal, labels = _view(features, hyperplane.w, feature_names)

    axes = figure.subplots()
    crowd: dict[str, Any] = {"rasterized": len(signs) > MOST_VECTOR_POINTS}
    size = float(np.clip(6000 / len(signs), 3, 24))
    for sign, name, colour, marker in zip((-1, 1), classes, ("#0072b2", "#e69f00"), "o^", strict=True):
        label = f"class {literal(f'{name:g}' if isinstance(name, float) else name)}"
        own = points[signs == sign]
        axes.scatter(own[:, 0], own[:, 1], s=size, c=colour, marker=marker, lw=0, alpha=0.75, label=label, **crowd)
    ringed = points[signs * hyperplane.decision_function(features) < (1 - cap if margins else 0)]
    label = f"{'outliers' if margins else 'misclassified'} ({len(ringed):,})"
    axes.scatter(
        ringed[:, 0], ringed[:, 1], s=3 * size, fc="none", ec="#b00020", lw=max(0.4, size / 30), label=label, **crowd
    )
    near = points[usual_cells(points).all(axis=1)]
    if 0 < len(near) < len(points):  # or the others would shrink to a dot
        axes.dataLim.update_from_data_xy(near, ignore=True)
        axes.set_title(f"{len(points) - len(near):,} of the points lie far outside the picture")
    _draw_plane(axes, np.median(points, axis=0), normal, hyperplane.b, margins)
    axes.set(xlabel=literal(labels[0]), ylabel=literal(labels[1]))
    figure.legend(loc="outside lower center", ncols=5, frameon=False, columnspacing=1, markerscale=(24 / size) ** 0.5)
    return figure


def _view(X: Matrix, w: Floats, names: Sequence[str]) -> tuple[Floats, Floats, Sequence[str]]:
    """The points and w in two coordinates, in which every margin is unchanged, and the axes' labels."""
    if len(w) <= 2:
        points = X.toarray() if sparse.issparse(X) else X
        if len(w) == 2:
            return points, w, names
        return np.column_stack([points, np.arange(1, len(points) + 1)]), np.append(w, 0), [names[0], "row"]
    length = float(np.linalg.norm(w))
    along = w / length if length else np.eye(1, len(w))[0]
    labels = ["along w" if length else names[0], "widest direction across it"]
    return np.column_stack([X @ along, X @ _widest_across(X, along)]), np.array([length, 0]), labels


def _widest_across(X: Matrix, along: Floats) -> Floats:
    """The first principal axis among those at right angles to `along`, by power iteration, so X may stay sparse."""
    direction: Floats = np.random.default_rng(0).standard_normal(len(along))
    for _ in range(30):
        direction -= (direction @ along) * along
        scores = X @ direction
        direction = X.T @ (scores - scores.mean())
        direction /= np.linalg.norm(direction) or 1
    return direction - (direction @ along) * along


def _draw_plane(axes: "Axes", centre: Floats, w: Floats, b: float, margins: bool) -> None:
    if not w.any():
        axes.set_title("w = 0: every point is given the same class")
        return
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())  # a far margin must not shrink the points to a dot
    across = np.array([-w[1], w[0]]) / np.linalg.norm(w) * np.ptp(axes.get_ylim())
    for level, label in {0: "plane", **({1: "margins", -1: None} if margins else {})}.items():
        foot = centre + (level - b - w @ centre) * w / (w @ w)
        style: dict[str, Any] = {"ls": "--", "lw": 0.9} if level else {"lw": 1.6}
        axes.axline(tuple(foot), tuple(foot + across), color="black", label=label, **style)
