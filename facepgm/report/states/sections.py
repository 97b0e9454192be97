"""What the report on states says."""

import pandas as pd

from facepgm.report.page import MISSING, SIMULATED, Report
from facepgm.report.states import pictures
from facepgm.study.states import States, choice
from facepgm.study.states.groups import LEVEL, PERMUTATIONS

_MEASURES = {
    "occupancy": "Share of time",
    "dwell": "Dwell, s",
    "visits_per_minute": "Visits a minute",
}
_LEAST_DRAWN, _MOST_STATES_DRAWN, _MOST_TOLD = 0.15, 12, 3


def states_report(found: States) -> Report:
    """The page on what `find_states` gave; its `write(folder)` saves it as report.html."""
    corpus, people = found.corpus, found.people["subject"].nunique()
    minutes = found.people["seconds"].sum() / 60
    subtitle = (
        f"{corpus.name}: {len(corpus):,} {'simulated ' * corpus.simulated}recordings of {people:,} "
        f"subjects, {minutes:,.1f} minutes, {found.profiles['column'].nunique()} columns"
    )
    warnings = [*[SIMULATED] * corpus.simulated, *found.notes]
    report = Report("Facial states", _answer(found), subtitle, warnings)
    if len(found.names) > 1:
        _states(report, found)
        if len(found.tests):
            _groups(report, found)
        _course(report, found)
    _number(report, found)
    reading = report.section("What was read", appendix=True)
    for note in corpus.notes:
        reading.text(note)
    if corpus.left_out:
        left_out = pd.DataFrame(map(vars, corpus.left_out))
        reading.table("left-out", left_out, f"Left out: {len(left_out)}", folded=True)
    return report


def overview(found: States) -> pd.DataFrame:
    """A row a state, with means over people."""
    states = found.people.groupby("state")
    visiting = found.people[found.people["visits"] > 0].groupby("state")["subject"].nunique()
    table = pd.DataFrame({"Name": found.names}, index=pd.RangeIndex(1, len(found.names) + 1))
    table[list(_MEASURES.values())] = states[list(_MEASURES)].mean().map("{:.2f}".format)
    table["Subjects"] = visiting.reindex(table.index, fill_value=0)
    return table.rename_axis("State").reset_index()


def _answer(found: States) -> str:
    count, tried = len(found.names), found.choice["states"]
    if count == 1:
        return (
            f"No stable states exist in these recordings: no number from {tried.min()} to "
            f"{tried.max()} passed the checks. All frames are in one state, and nothing is tested."
        )
    if found.stable:
        answer = f"{count} states recur: {'; '.join(found.names)}."
    else:
        answer = f"The {count} states asked for are not stable: {found.choice['verdict'].iloc[0]}."
    if count == tried.max() > tried.min():
        answer += " That is the most that was tried, so there may be more."
    if found.grouping is None:
        return answer
    clear = found.tests[found.tests["p"] <= LEVEL].sort_values(["p", "p_uncorrected"])
    if not len(clear):
        return f"{answer} By {found.grouping.label}, no test of {len(found.tests)} is significant."
    told = [
        f"{_tested(test).lower()} is {test['mean_second']:.3g} in {test['second']} against "
        f"{test['mean_first']:.3g} in {test['first']} (p = {test['p']:.2g})"
        for _, test in clear.iloc[abs(clear["effect"]).mul(-1).argsort()[:_MOST_TOLD]].iterrows()
    ]
    return (
        f"{answer} By {found.grouping.label}, a difference shows in {len(clear)} of "
        f"{len(found.tests)} tests: {'; '.join(told)}{'; and others' * (len(clear) > _MOST_TOLD)}."
    )


def _tested(test: pd.Series) -> str:
    return {
        "occupancy": "Share of time in state {state}",
        "dwell": "Dwell in state {state}, in seconds,",
        "visits_per_minute": "Rate of visits to state {state}, a minute,",
        "transition": "Share of moves from state {state} that go to {to}",
    }[test["measure"]].format_map(test)


def _states(report: Report, found: States) -> None:
    section = report.section("The states")
    section.table("states", overview(found), "Means over subjects, and how many show the state.")
    caption = (
        "In standard deviations: an action unit's rise over the state in which it is lowest, and "
        "any other column's change from a person's usual level."
    )
    if pictures.activations(found.profiles) is not None:
        caption += (
            " A face is a schematic of the units that rise, over a grey face at rest, with all "
            "moves scaled so that the largest shows in full."
        )
    section.figure("profiles", pictures.profile_plot(found), caption)
    examples = found.examples
    section.table(
        "examples",
        examples,
        "The clearest examples: the visits that are least like any other state, in the recording's "
        "seconds. Watch some before you name a state.",
        shown=examples.drop(columns="subject").rename(columns=str.capitalize),
        folded=len(examples) > 15,
    )


def _groups(report: Report, found: States) -> None:
    assert found.grouping
    paired, tests = found.grouping.paired, found.tests
    how = "swaps of each subject's conditions" if paired else "reassignments of whole subjects"
    section = report.section(
        f"By {found.grouping.label}",
        f"The states were learned without this label. Each p comes from {PERMUTATIONS:,} random "
        f"{how}, and is corrected for all {len(tests)} tests. The 95% intervals are not corrected. "
        f"The effect is the difference in standard deviations{' of the changes' * paired} "
        "(Hedges' g). In the tables, means of dwell are geometric. Shares add up to 1, so a rise "
        "in one state is a fall in others.",
    )
    section.figure("groups", pictures.group_plot(found, _MEASURES), "Subjects, and their means.")
    clear = tests["p"] <= LEVEL
    for name, rows, caption in (
        ("differences", tests[clear].sort_values("p"), f"Differences with p ≤ {LEVEL}."),
        ("no-differences", tests[~clear], "The other tests."),
    ):
        if len(rows):
            shown = pd.DataFrame([_cells(test) for _, test in rows.iterrows()])
            rows = rows.reset_index(drop=True)
            section.table(name, rows, caption, shown=shown, folded=name != "differences")


def _cells(test: pd.Series) -> dict[str, str]:
    return {
        "Measure": _tested(test).rstrip(","),
        "Groups": f"{test['first']} → {test['second']}",
        "Means": "{mean_first:.2f} → {mean_second:.2f}".format_map(test),
        "Difference": "{difference:+z.2f} ({low:+z.2f} to {high:+z.2f})".format_map(test),
        "Effect": "{effect:+z.1f} ({effect_low:+z.1f} to {effect_high:+z.1f})".format_map(test),
        "p": f"{test['p']:.4f}",
    }


def _course(report: Report, found: States) -> None:
    section = report.section("Through time")
    if len(found.names) <= _MOST_STATES_DRAWN:
        caption = "What follows what: the share of each state's visits that end in each other."
        section.figure("diagram", pictures.move_diagram(found, _LEAST_DRAWN), caption)
    moves = found.transitions.pivot_table("count", "state", "to", aggfunc="sum")
    moves = moves.rename(columns="To {}".format).rename_axis("From")
    section.table("moves", moves, "Counts of moves, in all recordings.", folded=True)
    section.figure("ribbons", pictures.ribbon_plot(found), "Each recording's states.")


def _number(report: Report, found: States) -> None:
    section = report.section(
        "How many states",
        "Likelihood goes on rising with more states, so it cannot choose alone. Each number was "
        "learned on two halves of the subjects, from different seeds, and both models labelled "
        "everyone. The choice is the largest number that passes every check.",
    )
    section.figure("choice", pictures.choice_plot(found), "A shaded band marks the choice.")
    meanings = {
        "Held out": "Log-likelihood a frame of the other half, over that of one state. The last "
        f"state must add {choice.WORTH:.0%} of it; once it levels off, no more are tried.",
        "Recurrence": "How far the halves' models give a state the same frames (Dice), for the "
        f"worst state. At least {choice.RECURS}.",
        "Halves": "Their agreement on all frames, as an adjusted Rand index.",
        "Lasting": "For the briefest state, 0 if it follows itself only by chance and 1 if it "
        f"never ends. At least {choice.LASTS}.",
        "One person": "The largest share that one subject has of any state. At most a half.",
        "Seeds": "The agreement of two fits to everyone, as an adjusted Rand index. At least "
        f"{choice.SAME_START}. This and the next are measured from the top, until a number passes.",
        "Over noise": "The gain over one state, divided by that in Gaussian noise which is as "
        f"smooth, as correlated and as often zero. At least {choice.OVER_NOISE}.",
    }
    shown = found.choice.map(lambda v: f"{v:z.2f}" if isinstance(v, float) else v)
    shown = shown.replace("nan", MISSING).set_axis(["States", *meanings, "Verdict"], axis=1)
    chosen = shown.index[found.choice["states"] == len(found.names)]
    bold = [(row, column) for row in chosen for column in range(shown.shape[1])]
    section.table("choice", found.choice, "The evidence.", shown=shown, bold=bold)
    section.terms(meanings)
