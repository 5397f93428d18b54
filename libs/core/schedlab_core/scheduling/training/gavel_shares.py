"""Gavel's linear programme, solved by Mehrotra's interior-point method (SIAM J. Optim. 2, 1992).

With x the share of time that a task has on a model, it maximises `least` such that

    for each task:   Σ x + idle = 1,   Σ worth × x − surplus = least
    for each model:  Σ GPUs × x + spare = capacity

and nothing is negative. There are many optima. This method ends near their centre, so tasks that
are alike get the same shares. Only `least` and the models' rows tie tasks together, so a step is
linear in the tasks. It uses no library's algebra, and gives the same bits on every machine.
"""

import numpy as np

from schedlab_core.compiled import Struct, array, entry, integer, kernel, real
from schedlab_core.records import Floats, Ints, Records, record

_TOLERANCE = 1e-5
"""Of the duality gap, over `least`. Rounding can halt progress at about 1e-7."""
_MAX_STEPS = 100
_TO_BOUNDARY = 0.99

_VARIABLE = record("", "x z dx dz aim weight time worth lean")
"""`z` is its dual slack, and `weight` is x / z. `time` and `worth` are its coefficients in its
task's two rows, and `lean` is the part of `worth` that is orthogonal to `time`, by weight."""
_TASK = record("", "gpus time_norm lean_norm mean_worth")
_MODEL = record("", "capacity price excess coupling")


class Programme(Struct):
    # A row for each task: its shares, idle and surplus. Then one of the spares, and `least`.
    # A variable that is 0 at the start takes no part.
    variables: Records = array(_VARIABLE, 2)
    tasks: Records = array(_TASK)
    models: Records = array(_MODEL)
    schur: Floats = array(np.float64, 2)  # how prices move the models' rows; then its LDLᵀ
    stiffness: float = real()  # how `least` moves its own row
    count: int = integer()  # of the variables that take part


def fair_shares(rates: Floats, gpus: Floats, capacity: Ints) -> Floats:
    """Time shares by task and model, as `rates` are.

    Each task has GPUs and some rate above 0. A model with no capacity has none above 0.
    """
    tasks, models = rates.shape
    programme = Programme(
        variables=np.zeros((tasks + 1, models + 2), _VARIABLE),
        tasks=np.zeros(tasks, _TASK),
        models=np.zeros(models, _MODEL),
        schur=np.zeros((models, models)),
    )
    programme.variables["worth"][:tasks, :models] = rates
    programme.tasks["gpus"], programme.models["capacity"] = gpus, capacity
    if tasks:
        solve(programme)
    return programme.variables["x"][:tasks, :models]


@entry
def solve(programme: Programme) -> int:
    """Returns the number of steps."""
    least = programme.variables[len(programme.tasks), len(programme.models)]
    _start_primal(programme)
    _start_dual(programme)
    for step in range(_MAX_STEPS):
        gap = _gap(programme, 0.0, 0.0)
        if gap <= _TOLERANCE * least["x"]:
            return step
        _factor(programme)
        _find_direction(programme, 0.0, 0.0)
        primal, dual = _longest_steps(programme, 1.0)
        left = _gap(programme, primal, dual) / gap
        _find_direction(programme, left * left * left * gap / programme.count, 1.0)
        primal, dual = _longest_steps(programme, _TO_BOUNDARY)
        for row in range(len(programme.variables)):
            for v in programme.variables[row]:
                v["x"] += primal * v["dx"]
                v["z"] += dual * v["dz"]
    return _MAX_STEPS


@kernel
def _start_primal(programme: Programme) -> None:
    """Turn rates into worths, and give each task half of an equal share."""
    tasks, models = len(programme.tasks), len(programme.models)
    shared, total, least = programme.variables[tasks], 0.0, np.inf
    for j in range(models):
        shared[j]["x"] = programme.models[j]["capacity"]
        total += shared[j]["x"]
    for i in range(tasks):
        row, gpus, equal_rate = programme.variables[i], programme.tasks[i]["gpus"], 0.0
        idle, surplus = row[models], row[models + 1]
        idle["x"], idle["time"], surplus["worth"] = 1.0, 1.0, -1.0
        for j in range(models):
            equal_rate += row[j]["worth"] * programme.models[j]["capacity"] / total
        for j in range(models):
            if row[j]["worth"] > 0:
                x = 0.5 * programme.models[j]["capacity"] / max(total, tasks * gpus)
                row[j]["x"], row[j]["time"] = x, 1.0
                row[j]["worth"] = row[j]["worth"] / equal_rate * gpus
                idle["x"] -= x
                surplus["x"] += row[j]["worth"] * x
                shared[j]["x"] -= gpus * x
        least = min(least, surplus["x"] / 2)
    shared[models]["x"] = least
    for i in range(tasks):
        programme.variables[i, models + 1]["x"] -= least


@kernel
def _start_dual(programme: Programme) -> None:
    """A feasible point, at which the products x × z are roughly equal."""
    tasks, models = len(programme.tasks), len(programme.models)
    shared, inverses = programme.variables[tasks], 0.0
    for i in range(tasks):
        inverses += 1 / programme.variables[i, models + 1]["x"]
    product = 2 / inverses
    shared[models]["z"] = 1.0
    for j in range(models):
        if shared[j]["x"] > 0:
            shared[j]["z"] = product * tasks / shared[j]["x"]
    for i in range(tasks):
        row, gpus = programme.variables[i], programme.tasks[i]["gpus"]
        idle, surplus = row[models], row[models + 1]
        surplus["z"], idle["z"] = product / surplus["x"], product
        for j in range(models):
            row[j]["z"] = gpus * shared[j]["z"] - row[j]["worth"] * surplus["z"]
            idle["z"] = max(idle["z"], product - 2 * row[j]["z"])
        for j in range(models):
            row[j]["z"] += idle["z"]
    for i in range(tasks + 1):
        for v in programme.variables[i]:
            programme.count += v["x"] > 0


@kernel
def _factor(programme: Programme) -> None:
    """Eliminate each task's two rows, then `least`, and factor what is left."""
    tasks, models, schur = len(programme.tasks), programme.models, programme.schur
    for i in range(tasks + 1):
        for v in programme.variables[i]:
            v["weight"] = v["x"] / v["z"] if v["x"] > 0 else 0.0
    shared = programme.variables[tasks]
    programme.stiffness = 1 / shared[len(models)]["weight"]
    for j in range(len(models)):
        models[j]["coupling"] = 0.0
        for k in range(j + 1):
            schur[j, k] = shared[j]["weight"] if j == k else 0.0
    for i in range(tasks):
        _eliminate_task(programme, i)
    for j in range(len(models)):
        for k in range(j + 1):
            schur[j, k] += models[j]["coupling"] * models[k]["coupling"] / programme.stiffness
            for m in range(k):
                schur[j, k] -= schur[j, m] * schur[k, m] * schur[m, m]
            if k < j:
                schur[j, k] /= schur[k, k]
        if schur[j, j] <= 0:  # no capacity, or lost to rounding: its price stays 0
            schur[j, j] = 1e100


@kernel
def _eliminate_task(programme: Programme, i: int) -> None:
    row, task = programme.variables[i], programme.tasks[i]
    time_norm = worth = lean_norm = 0.0
    for v in row:
        time_norm += v["weight"] * v["time"]
        worth += v["weight"] * v["time"] * v["worth"]
    task["mean_worth"] = worth / time_norm
    for v in row:
        v["lean"] = v["worth"] - task["mean_worth"] * v["time"]
        lean_norm += v["weight"] * v["lean"] * v["lean"]
    task["time_norm"], task["lean_norm"] = time_norm, lean_norm
    programme.stiffness += 1 / lean_norm
    for j in range(len(programme.models)):
        held = task["gpus"] * row[j]["weight"]
        lean = row[j]["lean"] / lean_norm
        programme.models[j]["coupling"] += held * lean
        programme.schur[j, j] += held * task["gpus"]
        for k in range(j + 1):
            overlap = 1 / time_norm + lean * row[k]["lean"]
            programme.schur[j, k] -= held * task["gpus"] * row[k]["weight"] * overlap


@kernel
def _find_direction(programme: Programme, product: float, correction: float) -> None:
    """Newton's step to where each x × z is `product`: the aims, projected onto the rows."""
    models, schur = programme.models, programme.schur
    for i in range(len(programme.variables)):
        for v in programme.variables[i]:
            v["aim"] = (product - correction * v["dx"] * v["dz"]) / v["z"] if v["x"] > 0 else 0.0
    for model in models:
        model["price"] = 0.0
    least = programme.variables[len(programme.tasks), len(models)]["x"]
    drift = _project(programme, least) / programme.stiffness
    for j in range(len(models)):
        models[j]["price"] = models[j]["coupling"] * drift - models[j]["excess"]
        for k in range(j):
            models[j]["price"] -= schur[j, k] * models[k]["price"]
    for j in range(len(models) - 1, -1, -1):
        models[j]["price"] /= schur[j, j]
        for k in range(j + 1, len(models)):
            models[j]["price"] -= schur[k, j] * models[k]["price"]
        drift -= models[j]["coupling"] * models[j]["price"] / programme.stiffness
    _project(programme, least - drift)


@kernel
def _project(programme: Programme, least: float) -> float:
    """The step that meets each task's rows, at the models' prices and this value of `least`.

    Notes by how much each model's row is then missed, and returns the same for that of `least`.
    """
    tasks, models = len(programme.tasks), programme.models
    shared, pull = programme.variables[tasks], 0.0
    for j in range(len(models)):
        spare = shared[j]
        spare["dz"] = -models[j]["price"]
        spare["dx"] = spare["aim"] - spare["weight"] * spare["dz"] - spare["x"]
        models[j]["excess"] = spare["x"] + spare["dx"] - models[j]["capacity"]
    for i in range(tasks):
        row, task = programme.variables[i], programme.tasks[i]
        time, lean = 1.0, least - task["mean_worth"]
        for j in range(len(row)):
            v = row[j]
            v["dz"] = -task["gpus"] * models[j]["price"] if j < len(models) else 0.0
            x = v["aim"] - v["weight"] * v["dz"]
            time -= v["time"] * x
            lean -= v["lean"] * x
        time, lean = time / task["time_norm"], lean / task["lean_norm"]
        pull += lean
        for j in range(len(row)):
            v = row[j]
            v["dz"] -= time * v["time"] + lean * v["lean"]
            x = v["aim"] - v["weight"] * v["dz"]
            v["dx"] = x - v["x"]
            if j < len(models):
                models[j]["excess"] += task["gpus"] * x
    v = shared[len(models)]
    v["dx"], v["dz"] = least - v["x"], pull
    missed: float = pull + (least - v["aim"]) / v["weight"]
    return missed


@kernel
def _longest_steps(programme: Programme, reach: float) -> tuple[float, float]:
    """For x and for z: this share of the way to where one of them is 0, and at most 1."""
    primal = dual = 1 / reach
    for i in range(len(programme.variables)):
        for v in programme.variables[i]:
            if v["x"] > 0 and v["x"] + primal * v["dx"] < 0:
                primal = -v["x"] / v["dx"]
            if v["x"] > 0 and v["z"] + dual * v["dz"] < 0:
                dual = -v["z"] / v["dz"]
    return reach * primal, reach * dual


@kernel
def _gap(programme: Programme, primal: float, dual: float) -> float:
    gap = 0.0
    for i in range(len(programme.variables)):
        for v in programme.variables[i]:
            gap += (v["x"] + primal * v["dx"]) * (v["z"] + dual * v["dz"])
    return gap
