"""The report of a study or an evaluation."""

import os
from pathlib import Path

import pandas as pd

from facepgm.data.summary import counted
from facepgm.errors import ModelError
from facepgm.face.facs import regions_of
from facepgm.face.schemes import IBUG_68
from facepgm.graph.variables import Discrete
from facepgm.report.drawing import Drawing, draw, draw_states
from facepgm.report.page import SIMULATED, Report, Section
from facepgm.report.plots import face_plot, training_plot
from facepgm.report.scores import add_effects, add_errors, add_scores
from facepgm.report.sentences import Summary, answer
from facepgm.report.structure import add_structure, structure_answer
from facepgm.study.results import Results

_MOST_NETWORKS = 6
_MOST_SETTING_COLUMNS = 5
_MOTION = {
    "landmarks": "Motion is measured from tracked landmarks, not from optical flow.",
    "flow": "Motion is measured by optical flow.",
    "flow and landmarks": "Motion is from optical flow in some clips, and landmarks in others.",
}


def write_report(results: Results, folder: str | os.PathLike[str]) -> Path:
    """Write the standard report, and return the page's path.

    results: of a study.
    folder: gets report.html, tables/ and figures/.
    """
    return study_report(results).write(folder)


def study_report(results: Results) -> Report:
    """The standard report of `results`, to which a study may add sections before it writes it."""
    summary, run, found = Summary(results), results.run, results.structure
    data = run["data"]
    sizes = [counted(data[f"{u}s"], u) for u in ("clip", "subject", "frame") if data.get(f"{u}s")]
    report = Report(
        title=run.get("title") or f"Recognising {run['target']} in {data['name']}",
        answer="\n".join(_answers(results)),
        subtitle=f"{data['name']}: {', '.join(sizes)}. {run.get('protocol', '')}",
        warnings=_warnings(results),
    )
    if found:
        add_structure(report.section("When a DBN beats an HMM"), found)
    if not run["targets"]:
        _add_run(report.section("Data", " ".join(run["notes"]), appendix=True), results)
        return report
    for add in (add_scores, add_effects) if summary.is_evaluation else (add_effects, add_scores):
        add(report, summary)
    add_errors(report, summary)
    _add_models(report.section("Models and training", appendix=True), summary)
    _add_conditions(report.section("Data and conditions", appendix=True), summary)
    return report


def _answers(results: Results) -> list[str]:
    if not results.structure:
        return [answer(results)]
    simulated = "On simulated data: " * results.run["data"]["simulated"]
    recognition = [answer(results)] if results.run["targets"] else []
    return [simulated + structure_answer(results.structure), *recognition]


def _warnings(results: Results) -> list[str]:
    warnings = []
    if results.run["data"].get("simulated"):
        warnings.append(SIMULATED)
    if not results.run.get("subject_independent", True):
        warnings.append("These scores are not subject-independent, so expect less on new people.")
    if not results.failures.empty:
        arms = ", ".join(results.failures["arm"].unique())
        warnings.append(
            f"{counted(len(results.failures), 'fit')} failed, in {arms}. Those arms have no "
            "score for the targets concerned, and no mean; see Data and conditions."
        )
    return warnings


def _add_models(section: Section, summary: Summary) -> None:
    networks = summary.results.networks
    drawings: dict[str, tuple[Drawing, list[str]]] = {}
    for arm, model in networks.items():
        try:
            drawing = draw(model)
        except ModelError as error:
            section.text(f"The network of {arm} is not drawn: {error}.")
            continue
        # The first line of the source is only the network's name.
        drawings.setdefault(drawing.dot.partition("\n")[2], (drawing, []))[1].append(arm)
        if len(drawings) == _MOST_NETWORKS:
            break
    for drawing, arms in drawings.values():
        section.figure(
            f"network-{arms[0]}",
            drawing,
            f"The network of {', '.join(arms)}{_scope(summary, arms[0])}.",
        )
    _add_states(section, summary)
    histories = summary.results.histories
    histories = histories[histories["arm"].isin(summary.leading(12))]
    if not histories.empty:
        caption = (
            "EM on the first fold: a line for each model trained. "
            "The objective can fall only where mixtures are split."
        )
        section.figure("training", training_plot(histories), caption)


def _scope(summary: Summary, arm: str) -> str:
    """Each arm keeps its first fit, and a network's size can depend on its target."""
    timings = summary.results.timings
    targets = timings.loc[timings["arm"] == arm, "target"].unique()
    return f", as fitted for {targets[0]}" if len(targets) > 1 else ""


def _add_states(section: Section, summary: Summary) -> None:
    """The first small chain of the best arm that has one."""
    for arm in summary.ranked:
        model = summary.results.networks.get(arm)
        for variable in model.network.variables if model else ():
            if model and isinstance(variable, Discrete) and 1 < variable.size <= 8:
                try:
                    drawing = draw_states(model, variable.name)
                except ModelError:
                    continue
                caption = f"Transitions of {variable.name} in the first model that {arm} learned."
                section.figure(f"states-{arm}", drawing, caption)
                return


def _add_conditions(section: Section, summary: Summary) -> None:
    results, run = summary.results, summary.results.run
    for note in run.get("notes", ()):
        section.text(note)
    chosen = {str(each["regions"]) for each in run["conditions"].values() if "regions" in each}
    if chosen and (motion := run["data"].get("motion")) in _MOTION:
        scheme = results.example.scheme or IBUG_68
        caption = f"The {len(scheme.regions)} motion regions on a schematic face. {_MOTION[motion]}"
        section.figure("regions", face_plot(scheme), caption)
        used = {target: regions_of(target) for target in summary.classes}
        if "moved" in chosen and min(map(len, used.values())) < len(scheme.regions):
            names = [", ".join(regions).replace("_", " ") for regions in used.values()]
            table = pd.DataFrame({"Target": list(used), "Regions": names})
            section.table("regions", table, "The regions that each target moves.", folded=True)
    _add_arms(section, summary)
    _add_run(section, results)


def _add_run(section: Section, results: Results) -> None:
    run = results.run
    if not results.failures.empty:
        section.table("failures", results.failures, "Fits that failed.")
    facts = {
        "Data": run["data"]["name"] + " (simulated)" * bool(run["data"].get("simulated")),
        "Digest of the data": run["data"]["digest"],
        "Protocol": run.get("protocol") or run["structure"]["protocol"],
        "Seed": run["seed"],
        "Versions": ", ".join(f"{name} {version}" for name, version in run["versions"].items()),
    }
    table = pd.DataFrame({"Item": list(facts), "Value": list(map(str, facts.values()))})
    section.table("run", table, "What it takes to repeat this run.")


def _add_arms(section: Section, summary: Summary) -> None:
    """A column for each setting in which the arms differ; those that they share are said once."""
    run = summary.results.run
    settings = {
        arm: {key: str(value) for key, value in conditions.items() if value not in (None, arm)}
        for arm, conditions in run["conditions"].items()
    }
    models = [settings[arm] for arm in summary.arms if not summary.is_baseline(arm)]
    first = models[0] if models else {}
    shared = {k: v for k, v in first.items() if all(model.get(k) == v for model in models)}
    own = [
        {key: value for key, value in values.items() if shared.get(key) != value}
        for values in settings.values()
    ]
    varied = pd.DataFrame(own).fillna("")
    if len(varied.columns) > _MOST_SETTING_COLUMNS:
        varied = pd.DataFrame({"Settings": map(_assignments, own)})
    descriptions = [run.get("descriptions", {}).get(arm, "") for arm in summary.arms]
    table = pd.concat(
        [pd.DataFrame({"Arm": summary.arms, "What it is": descriptions}), varied], axis=1
    )
    common = f" Settings of the model{'s' * (len(models) > 1)}: {_assignments(shared)}."
    section.table("arms", table, "The arms." + common * bool(shared))


def _assignments(settings: dict[str, str]) -> str:
    return ", ".join(
        f"{key}\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{v}" for key, v in settings.items()
    )
