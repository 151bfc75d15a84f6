"""A survey from start to finish."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from rsmcli.errors import recording
from rsmcli.io.archives import find_inputs
from rsmcli.io.samples import read_sample
from rsmcli.io.streams import make_folder
from rsmcli.sample.clustering import Clustering
from rsmcli.workflows.survey.flow import FamilyFlow
from rsmcli.workflows.survey.gather import summary_task
from rsmcli.workflows.survey.ledger import Ledger
from rsmcli.workflows.survey.locks import survey_lock
from rsmcli.workflows.survey.plan import check_folder, planned
from rsmcli.workflows.survey.request import Survey
from rsmcli.workflows.survey.runner import Runner, Watch
from rsmcli.workflows.survey.sizing import Resources
from rsmcli.workflows.survey.workers import Workers


@dataclass(frozen=True)
class Result:
    """How a survey ended."""

    ledger: Ledger
    clustering: Clustering | None  # None if no observation was kept
    counts: Mapping[str, int]  # of the tasks: done (in a dry run, to be done), reused and failed
    found: str  # the count of the candidates, in words; empty if there is no summary of this survey
    shown: Sequence[str]  # the notes that the user has already seen as warnings


def survey(
    wanted: Survey,
    resources: Resources,
    dry: bool,
    watch: Watch,
    say: Callable[[str], None],
    warned: Sequence[str] = (),
) -> Result:
    """Do whatever is not yet done. A dry run writes nothing: it tells `watch` what there is to do.

    `warned` are the warnings that were given before the call, which are kept with its own.
    """
    layout = wanted.layout
    with recording() as shown, ExitStack() as stack:
        sources = find_inputs(wanted.archive, layout.root)
        if wanted.conditions:
            read_sample(wanted.conditions)  # so that a bad table is refused before any work
        lock = survey_lock(layout, say)
        if is_resumed := not dry and layout.state.is_dir():
            make_folder(layout.root)
            stack.enter_context(lock)
        check_folder(wanted, sources)
        with Workers(resources, say) as workers:
            # Where there is anything to lose, all that can end in a refusal is first tried without writing.
            if not (dry or layout.is_fresh):
                trial = planned(wanted, sources, Runner(layout, workers, True, None))
                if layout.has_results and not trial.clustering:
                    return Result(trial.ledger, None, {}, "", ())
            if not dry:
                make_folder(layout.root)
                if not is_resumed:
                    stack.enter_context(lock)
                make_folder(layout.state)
                stack.callback(layout.sweep)
            runner = Runner(layout, workers, dry, watch)
            plan = planned(wanted, sources, runner)
            ledger, clustering = plan.ledger, plan.clustering
            for line in plan.stale:
                say(line)
            if clustering:
                kept = f"kept {len(ledger.clusters)} of {len(sources)}"
                say(f"{kept}, in {len(clustering.clusters)} cluster(s)")
            sizes = [member.cube_bytes for family in plan.families for member in family.members]
            runner.run((FamilyFlow(wanted, family, ledger, dry)() for family in plan.families), sizes)
        for message in (*warned, *shown):
            ledger.note(message)
        summary = runner.here(summary_task(wanted, ledger)).value
    if summary:
        ledger.failures, ledger.notes = summary["failures"], summary["notes"]
    return Result(ledger, clustering, runner.counts, summary["count"] if summary else "", (*warned, *shown))
