"""L2 logistic regression with few features: by Newton's method, or by cuML on a GPU.

Both minimise scikit-learn's objective: C x the weighted sum of losses, plus half the squared
coefficients. The intercept comes last and is not penalised.
"""

from importlib.util import find_spec

import numpy as np
from scipy.special import expit

from gpurep.errors import InputError
from gpurep.progress import log
from gpurep_kernels.device import Device

SOLVERS = ("auto", "native", "cuml")
MOST_STEPS = 100
CUML_GRADIENT_LIMIT = 1e-5  # relative to the gradient at zero


def choose_solver(solver: str, device: Device) -> str:
    """``"native"`` or ``"cuml"``; ``"auto"`` takes cuML if it is there and a GPU is in use."""
    if solver not in SOLVERS:
        raise InputError(f'solver is "{solver}"; give auto, native or cuml.')
    if solver == "auto":
        return "cuml" if device.name == "gpu" and find_spec("cuml") else "native"
    if solver == "cuml" and not find_spec("cuml"):
        raise InputError("cuML is not installed. Install the rapids extra, or use --solver native.")
    if solver == "cuml" and device.name != "gpu":
        raise InputError("cuML needs a GPU. Use --backend gpu, or --solver native.")
    return solver


def gradient(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, c: float, solution: np.ndarray
) -> np.ndarray:
    """The objective's gradient; leading axes, if any, are separate problems."""
    coefficients, intercept = solution[..., :-1], solution[..., -1:]
    errors = c * weights * (expit(np.einsum("...sf,...f->...s", x, coefficients) + intercept) - y)
    slopes = np.einsum("...sf,...s->...f", x, errors) + coefficients
    return np.concatenate([slopes, errors.sum(axis=-1, keepdims=True)], axis=-1)


def newton(x: np.ndarray, y: np.ndarray, weights: np.ndarray, c: float = 1.0) -> np.ndarray:
    """Solve problems x samples x features."""
    design = np.concatenate([x, np.ones_like(x, shape=(*x.shape[:2], 1))], axis=2)
    penalty = np.diag([1.0] * x.shape[2] + [1e-12])
    solution = np.zeros((len(x), x.shape[2] + 1))
    for _ in range(MOST_STEPS):
        chance = expit(np.einsum("psf,pf->ps", design, solution))
        curvature = c * weights * chance * (1 - chance)
        hessian = design.transpose(0, 2, 1) @ (design * curvature[..., None]) + penalty
        step = np.linalg.solve(hessian, gradient(x, y, weights, c, solution)[..., None])[..., 0]
        # A long step leaves the region where the curvature holds, so it is cut to a safe length.
        reach = np.abs(np.einsum("psf,pf->ps", design, step) * (weights > 0)).max(axis=1)
        solution -= step * (np.log1p(reach + 1e-12) / (reach + 1e-12))[:, None]
        if reach.max() < 1e-10:
            return solution
    raise ArithmeticError("logistic regression did not converge; lower C")


def fit_cuml(x: np.ndarray, y: np.ndarray, weights: np.ndarray, c: float) -> np.ndarray:
    """cuML's solution. Raises `ArithmeticError` if its gradient shows that it is no optimum."""
    from cuml.linear_model import LogisticRegression

    model = LogisticRegression(C=c, tol=1e-10, max_iter=10_000, output_type="numpy")
    model.fit(np.asfortranarray(x, np.float64), y.astype(np.int32), sample_weight=weights)
    solution = np.append(model.coef_, model.intercept_)
    left, at_zero = (
        np.abs(gradient(x, y, weights, c, at)).max() for at in (solution, 0 * solution)
    )
    if not left <= CUML_GRADIENT_LIMIT * max(at_zero, 1):
        raise ArithmeticError(f"cuML stopped at a gradient of {left:.1e}")
    return solution


def fit_final(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, c: float, solver: str
) -> tuple[np.ndarray, str]:
    """One problem's solution, and the solver that gave it."""
    if solver == "cuml" and x.shape[1]:
        try:
            return fit_cuml(x, y, weights, c), solver
        except ArithmeticError as error:
            log.warning("%s, so the native solver does the final fit.", error)
    return newton(x[None], y[None], weights[None], c)[0], "native"
