"""`check_proof`: select the proof that applies to a run, and evaluate its claims."""

from collections.abc import Iterable, Sequence

from numpy.typing import ArrayLike

from lecture_utils import validation
from lecture_utils.array_types import Array
from lecture_utils.runs import Run, ignore_float_errors

from . import adagrad, amsgrad, shampoo
from .claims import Claim, add_conditions
from .ledger import Ledger, Line
from .one_step import ONE_STEP, is_gradient_direction
from .perturbation import ErrorEstimator
from .record import Record
from .rounding import detect_overflow

ANY_RULE = [*ONE_STEP, amsgrad.TERM_I, amsgrad.DIRECTION, amsgrad.REGRET]

_LEDGER_FLOATS_PER_STEP = 50


@ignore_float_errors
def check_proof(
    run: Run, u: ArrayLike | None = None, *, claims: Claim | Iterable[Claim] | None = None
) -> Ledger:
    """Replay a run and return its ledger: each line of a proof, evaluated at every step.

    By default the proof is the regret bound for the run's rule. AdaGrad and Shampoo at a constant
    step size have their own. Any other rule gets lecture 5's, with one more line if m_k ≠ g_k:
    `momentum` if m_k is a moving average, and otherwise `direction`, which no theorem guarantees.

    Args:
        run: A single run. For a member of a sweep, pass `run[i]`.
        u: The comparator, as for `Run.regret`. It must lie in the domain.
        claims: Your own claims, or one of the lists in `lu.proofs`.

    Example:
        >>> import lecture_utils as lu
        >>> rule = lu.RMSProp(lr=0.5, beta2=0.1, eps=0, schedule="inverse_sqrt")
        >>> run = lu.run(rule, lu.LinearLosses([3, -1, -1]), [1], 3000, domain=lu.Box(-1, 1))
        >>> lu.check_proof(run).first_failure
        'monotone'
    """
    config = run.plan
    if config.size > 1:
        raise ValueError(f"run must be a single run, not a sweep {config.shape}: pass run[i]")
    if config.steps == 0:
        raise ValueError("run must have at least one step")
    validation.check_memory_limit(
        _LEDGER_FLOATS_PER_STEP * config.steps, "a ledger keeps every step, so check a shorter run"
    )
    comparator = None if u is None else run.comparator(u)
    if (
        comparator is not None
        and config.domain is not None
        and not config.domain.contains(comparator)
    ):
        raise ValueError(f"u must lie in the domain {config.domain}, but is {comparator}")
    record = Record(run.restore_config(), run.iter_trajectories, comparator)
    proof = _select_proof(record) if claims is None else _check_claims(claims)
    return _build_ledger(proof, record, bool(run.diverged))


def _select_proof(record: Record) -> list[Claim]:
    """Return the regret proof that applies to the record's optimizer."""
    if record.eta.min() <= 0:
        raise ValueError("lr and its schedule must be positive, because the proof divides by η_k")
    if adagrad.is_adagrad(record):
        return adagrad.ADAGRAD
    if shampoo.is_shampoo(record):
        return shampoo.SHAMPOO if record.rule.variant == "two_sided" else shampoo.ONE_SIDED_SHAMPOO
    claims = [*ONE_STEP, amsgrad.TERM_I, amsgrad.TERM_II]
    if amsgrad.detect_beta1(record):
        claims.append(amsgrad.MOMENTUM_ERROR)
    elif not is_gradient_direction(record):
        claims.append(amsgrad.DIRECTION)
    return [*claims, amsgrad.REGRET, *add_conditions(adagrad.ADAGRAD_ONLY, [adagrad.JENSEN])]


def _check_claims(claims: Claim | Iterable[Claim]) -> list[Claim]:
    """Return `claims` as a non-empty list of claims with distinct names."""
    claim_list = list(claims) if isinstance(claims, Iterable) else [claims]
    if not claim_list or not all(isinstance(claim, Claim) for claim in claim_list):
        raise ValueError(f"claims must be a list of lu.Claim, not {claims!r}")
    if len({claim.name for claim in claim_list}) < len(claim_list):
        raise ValueError("claims must have different names")
    return claim_list


def _build_ledger(claims: Sequence[Claim], record: Record, diverged: bool) -> Ledger:
    estimator = ErrorEstimator(record)
    lines = {
        claim.name: claim.evaluate(record, position, estimator)
        for position, claim in enumerate(claims, start=1)
    }
    if diverged and detect_overflow(record).any():
        lines = _mark_holding_lines_unchecked(lines, record)
    return Ledger(lines, record, _compute_slack(claims, lines, record), diverged)


def _mark_holding_lines_unchecked(lines: dict[str, Line], record: Record) -> dict[str, Line]:
    """Return `lines`, with each line that holds marked as unchecked because of an overflow.

    Finite sides establish nothing after an overflow: x / inf is 0.
    """
    first_step = record.k[detect_overflow(record)][0]
    reason = f"needs a run with no overflow, which starts at step {first_step:,}"
    result = dict(lines)
    for name, line in lines.items():
        if line.holds:
            result[name] = Line(name, line.label, line.rests_on, line.equality, reason=reason)
    return result


def _compute_slack(
    claims: Sequence[Claim], lines: dict[str, Line], record: Record
) -> dict[str, Array]:
    """Return each checked claim's contribution to the gap between the regret and its bound."""
    if "regret" not in lines or lines["regret"].reason:
        return {}
    slack = {}
    for claim in claims:
        line = lines[claim.name]
        if claim.slack and not line.reason:
            slack[claim.name] = claim.slack(record, line.rhs - line.lhs)
    return slack
