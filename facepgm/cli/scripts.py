"""One run of a study from the command line: its data, its progress and its files."""

import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, Self, TypeVar

from facepgm.cli.application import execute, guarded, new_application, with_parameters
from facepgm.cli.inputs import read
from facepgm.cli.options import Columns, Flow, OptionalData, Out, Scheduler, Seed, Workers
from facepgm.errors import DataError, FacePGMError
from facepgm.ownership import STUDY_FILES, will_write, will_write_again

if TYPE_CHECKING:
    import pandas as pd

    from facepgm.data import Corpus
    from facepgm.report import Report
    from facepgm.study import Arm, Results

Found = TypeVar("Found")

STUDY = "study"
"""All studies write the same files, so each may replace those of another."""


@dataclass
class Run:
    """As a context, it ends in an error if any fit failed, after everything else is written."""

    data: Path | None
    out: Path
    seed: int = 0
    workers: int | None = None
    scheduler: str | None = None
    flow: str | None = None
    columns: str | None = None
    failed: int = 0

    def __enter__(self) -> Self:
        self.will_write("")
        will_write_again(self.out)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is KeyboardInterrupt:
            print("Stopped. The same command goes on from the fits that are done.", file=sys.stderr)
        elif kind is None and self.failed:
            raise FacePGMError(f"{self.failed} of the fits failed; see failures.csv")

    def will_write(self, *names: str) -> None:
        """Refuse now, and not after the work, to write these files or subfolders of results."""
        for name in names:
            path = self.out / name
            will_write(*([path] if Path(name).suffix else [path / file for file in STUDY_FILES]))

    def corpus(self, default: "Callable[[], Corpus] | None" = None) -> "Corpus":
        """DATA; without it, `default()` or simulated faces."""
        from facepgm.data import read_corpus, simulate

        if self.data is not None:
            return with_optical_flow(read(read_corpus, self.data, columns=self.columns), self.flow)
        if self.columns:
            raise DataError("--columns chooses among the columns of DATA, but no DATA is given")
        return with_optical_flow(default() if default else simulate(seed=self.seed), self.flow)

    def study(self, function: Callable[..., Found], *arguments: Any, **options: Any) -> Found:
        """Call `compare`, `search`, `factorial` or the like, resumably and with a progress bar."""
        from facepgm.cli.display import progress_bar

        where = {"workers": self.workers, "scheduler": self.scheduler, "cache": self.out / ".fits"}
        with progress_bar() as progress:
            return function(*arguments, progress=progress, **{"seed": self.seed} | where | options)

    def cross_validate(
        self, corpus: "Corpus", arms: "Sequence[Arm | str]", **options: Any
    ) -> "Results":
        from facepgm.study import cross_validate

        return self.study(cross_validate, corpus, arms, **options)

    def finish(
        self,
        results: "Results",
        subfolder: str = "",
        report: "Report | None" = None,
        shown: "Results | None" = None,
    ) -> None:
        """Write the tables and the report, and print the scores of `shown` or else of `results`."""
        from facepgm.cli.display import show_results
        from facepgm.report import study_report

        folder = self.out / subfolder
        results.save(folder)
        self.failed += len(results.failures)
        show_results(shown or results)
        report = report or study_report(shown or results)
        print(f"\n{report.answer}\nReport: {report.write(folder)}")

    def table(self, name: str, table: "pd.DataFrame", title: str = "") -> None:
        """Write a further table as NAME.csv, and print it."""
        from facepgm.cli.display import show_table
        from facepgm.files import write_csv
        from facepgm.report.page import flattened

        write_csv(flattened(table), self.out / f"{name}.csv")
        show_table(flattened(table), title or name)


def with_optical_flow(corpus: "Corpus", method: str | None) -> "Corpus":
    """The corpus as `--flow` asks for it."""
    if method is None:
        return corpus
    from facepgm.cli.display import progress_bar
    from facepgm.features.flow import with_flow
    from facepgm.video import Extractor

    with progress_bar("clips") as progress:
        return with_flow(corpus, Extractor(flow=method), progress=progress)


def script(main: Callable[..., None], arguments: Sequence[str] | None = None) -> NoReturn:
    """Run `main(run, **options)` as a command, and exit.

    The command takes `[DATA] --out --seed --workers --scheduler --flow --columns --overwrite` and
    `main`'s own options.
    """
    name = Path(inspect.getfile(main))

    def command(
        data: OptionalData = None,
        out: Out = Path("results", name.stem),
        seed: Seed = 0,
        workers: Workers = None,
        scheduler: Scheduler = None,
        flow: Flow = None,
        columns: Columns = None,
        **options: Any,
    ) -> None:
        with Run(data, out, seed, workers, scheduler, flow, columns) as run:
            main(run, **options)

    shared = list(inspect.signature(command).parameters.values())[:-1]
    own = list(inspect.signature(main, eval_str=True).parameters.values())[1:]
    application = new_application()
    application.command(help=main.__doc__)(guarded(with_parameters(command, shared + own), STUDY))
    raise SystemExit(execute(application, arguments, name.name))
