"""`improve`: its progress, its report and the file that it may write."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import click
from rich.console import Console
from rich.text import Text

from promptgauge.analysis.gate import EXIT_CODES
from promptgauge.formats.suite.evaluation import load_evaluation
from promptgauge.improve.prompt.candidate import Candidate
from promptgauge.library.local.interrupts import stopping_in_good_order
from promptgauge.library.local.outcomes.overwriting import refuse_overwriting
from promptgauge.library.local.prompts.improvement import Improvement
from promptgauge.library.local.prompts.improving import Improver
from promptgauge.model.errors import InvalidInput, PromptgaugeError
from promptgauge.model.wording import cost, count, one_line
from promptgauge.reports.changes import change_sentence
from promptgauge.reports.edits import diff_lines, prompt_text
from promptgauge.reports.files.write import check_writable, replace_file
from promptgauge.reports.terminal.edits import print_whole_diff
from promptgauge.reports.terminal.screen import COLOURS, DOUBTFUL, GOOD, QUIET, Screen
from promptgauge_cli.problems import say_note
from promptgauge_cli.request import Options, request_of
from promptgauge_cli.running import runner_of

_INTERRUPTED = 130
_NOT_ONE_PROMPT = (".csv", ".jsonl", ".py", ".js", ".mjs", ".cjs", ".ts")


@stopping_in_good_order()
def improve_and_report(options: Options) -> NoReturn:
    chosen = {name: options[name] for name in ("writer", "variant", "max_calls", "seed")}
    request = replace(request_of(options), seed=None)  # it seeds the split, and not a sample
    improver, out = Improver(runner_of(options), request, **chosen), options["out"]
    own_file = bool(out) and _is_own_prompt(out, improver)
    held = _contents(out)
    with _progress(improver, bar=not options["no_progress_bar"]):
        made = improver.run()
    write = bool(out) and (bool(made) if own_file else made.found and made.verdict != "worse")
    if write and _contents(out) != held:
        out = _beside(out)
        say_note(f"{options['out']} was edited during the search, so it is left as it is.")
    try:
        with suppress(BrokenPipeError, SystemExit):  # the reader has gone, which rich answers by exiting
            if options["as_json"]:
                found = {"verdict": made.verdict, "prompt": made.prompt, "calls": made.calls, "runId": made.run_id}
                click.echo(json.dumps(found, indent=2))
                click.echo(one_line(" ".join([made.sentence, *made.gaps]), 1000), err=True)
            else:
                _print(made, saved=write)
    finally:
        if write:
            as_data = out.suffix.lower() in (".yaml", ".yml") and not made.best.prompt.messages
            replace_file(out, [f"{json.dumps(made.prompt) if as_data else made.prompt}\n".encode()])
        if made.outcome is not None:
            for path in made.outcome.reports:
                made.outcome.write(path)
    if out:
        click.echo(f"Wrote the new prompt to {out}." if write else f"{out} was left as it is.", err=options["as_json"])
    status = EXIT_CODES["incomplete" if made.gaps else "held" if made else "failed"]
    click.get_current_context().exit(_INTERRUPTED if made.interrupted else status)


def _contents(path: Path | None) -> bytes | None:
    return path.read_bytes() if path and path.is_file() else None


def _beside(path: Path) -> Path:
    while path.exists():
        path = path.with_stem(f"{path.stem}.improved")
    return path


def _is_own_prompt(out: Path, improver: Improver) -> bool:
    """Whether the file holds the prompt that is being improved, and no more. Refuses the suite's other files."""
    check_writable(out, "prompt")
    if out.suffix.lower() in _NOT_ONE_PROMPT:
        raise InvalidInput(f"{out}: a file of this kind would not be read back as the prompt. Name a .txt file.")
    runner = improver.runner
    refuse_overwriting([out], [*runner.reports, *filter(None, [runner.record, runner.replay])])
    with suppress(PromptgaugeError):
        read = load_evaluation(replace(improver.request, prompts=[out.absolute()])).spec.variants
        texts = {Candidate.of(variant.prompt).text for variant in read}
        if texts == {improver.original.text} and not any(variant.prompt.config for variant in read):
            return True
    refuse_overwriting([out], improver.evaluation.local.inputs)
    return False


@contextmanager
def _progress(improver: Improver, *, bar: bool) -> Iterator[None]:
    console = Console(stderr=True)
    improver.say = lambda line: console.print(Text(one_line(line, 500)), soft_wrap=True)
    if not (bar and console.is_terminal):
        yield
        return
    with console.status("Starting") as status:
        improver.on_calls = lambda calls: status.update(f"{calls:,} of at most {improver.max_calls:,} calls")
        yield


def _print(made: Improvement, *, saved: bool) -> None:
    screen = Screen(None)
    if made.found:
        screen.heading("The new prompt" if made else "The search's best prompt")
        print_whole_diff(screen, diff_lines(prompt_text(made.original.prompt), prompt_text(made.best.prompt)))
    screen.heading(made.sentence, GOOD if made else COLOURS["worse"] if made.verdict == "worse" else DOUBTFUL)
    if made.comparison:
        one = made.comparison.comparisons[0]
        screen.say(f"{count(one.cases, 'held-out case')}. {change_sentence(one, made.comparison)}")
    screen.notes(made.gaps)
    screen.say(f"{count(made.calls, 'call')}{f', {cost(made.spent_usd)}' if made.spent_usd else ''}.")
    if made.run_id:
        screen.say(f"More: promptgauge show {made.run_id}, or promptgauge view", QUIET)
    if made and not saved:
        screen.say("No file was changed. To keep the prompt, run this again with --out FILE.", QUIET)
