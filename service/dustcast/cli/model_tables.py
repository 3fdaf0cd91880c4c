"""Versions and their scores, for the terminal."""

from collections.abc import Collection, Sequence
from datetime import datetime

from dustcast.core.render.tables import Table, print_table
from dustcast.forecasting.status import StepStatus
from dustcast.store.model_records import HeldOut, Version


def print_version(version: Version) -> None:
    print(f"{_describe(version)}\n")
    if version.held_out:
        print_table(_score_table(version.held_out))


def version_table(versions: Sequence[Version], statuses: Sequence[StepStatus], damaged: Collection[str]) -> Table:
    states = {
        status.serving.id: "pinned" if status.pinned and not status.problem else "serving"
        for status in statuses
        if status.serving
    }

    def skill(version: Version, role: str) -> float | None:
        share = version.held_out.skill_over(role) if version.held_out else None
        return None if share is None else 100 * share

    rows = [
        [
            version.id,
            "damaged" if version.id in damaged else states.get(version.id, ""),
            version.recipe.model,
            version.recipe.step_minutes,
            f"{version.recipe.under_penalty:g}",
            minute(version.created_at),
            version.reason.replace("_", " "),
            f"{version.trained_from:%Y-%m-%d} to {version.trained_to:%Y-%m-%d}",
            version.sites,
            skill(version, "persistence"),
            skill(version, "current"),
        ]
        for version in versions
    ]
    columns = ["version", "state", "model", "step", "λ", "made (UTC)", "why", "learnt from", "sites"]
    note = "The last two say how much less error it had on held-out data than persistence, and than what then served."
    return Table([*columns, "persistence %", "rival %"], rows, note=note)


def describe_step(status: StepStatus) -> str:
    serving = status.serving.label if status.serving else "the simple recent-pattern forecaster"
    lines = [f"{status.step_minutes}-minute step: {status.problem or f'{serving} serves.'}"]
    if run := status.training:
        why = run.reason.replace("_", " ")
        lines.append(f"  Latest automatic run, {minute(run.at)} UTC ({why}): {run.outcome}. {run.message}".rstrip())
    return "\n".join(lines)


def minute(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M}"


def _describe(version: Version) -> str:
    recipe = version.recipe
    text = (
        f"{version.label} forecasts {', '.join(version.learnt)} in {recipe.step_minutes}-minute steps, with "
        f"λ = {recipe.under_penalty:g}. It learnt from {version.sites:,} site{'s' * (version.sites != 1)}, "
        f"{minute(version.trained_from)} to {minute(version.trained_to)} UTC."
    )
    if unlearnt := [target for target in recipe.targets if target not in version.learnt]:
        text += f" There was too little usable {' or '.join(unlearnt)} to learn."
    if recipe.options:
        text += f" Options: {', '.join(f'{name}={value}' for name, value in recipe.options.items())}."
    if version.held_out is None:
        text += " The history was too short to hold any out, so it has no scores."
    return text


def _score_table(held: HeldOut) -> Table:
    persistence = {score.target: score.mae for score in held.of("persistence")}
    rows = [
        [
            score.target,
            score.model + " (then serving)" * (score.role == "current"),
            score.mae,
            score.rmse,
            100 * (1 - score.mae / persistence[score.target])
            if persistence[score.target] and score.role != "persistence"
            else None,
            100 * score.coverage,
            score.cases,
        ]
        for score in held.scores
    ]
    return Table(
        ["target", "model", "MAE", "RMSE", "skill %", "in band %", "cases"],
        rows,
        f"Held out: {minute(held.start)} to {minute(held.end)} UTC, every lead",
        "Skill is how much lower the MAE is than persistence's. The q10 to q90 band should hold 80%.",
    )
