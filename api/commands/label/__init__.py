"""`scoregate label`: a sheet goes out to people, and their labels come back."""

from pathlib import Path
from shlex import quote

from scoregate.commands.label.holes import unjudged_pairs
from scoregate.commands.label.queue import blind_queue, labels_scorers
from scoregate.commands.label.sheets import holds_new_work, labels_in, sheet_of, write_sheet
from scoregate.core.errors import InputError, quoted, suggestion
from scoregate.core.records.labels import Sheet, Standing, rater_key
from scoregate.core.store.labels import LabelFolder
from scoregate.core.store.runs import StoredRun
from scoregate.core.store.store import Store
from scoregate.core.wording import counted

_WITHOUT_TEXTS = "It has only ids. For the texts, give the run its queries and its `documents`."


def send_out(store: Store, run: StoredRun, scorer: str | None, sample: int, out: Path, rater: str | None) -> list[str]:
    """Writes the sheet, and returns what to tell the user. With a `rater`, it leaves out what they have labelled."""
    name = _scorer(run, scorer)
    if out.exists() and holds_new_work(out, store):
        raise InputError("it holds work that would be lost", "Choose another --out.", str(out))
    if run.report.scorers[name].config["type"] == "ranking":
        if (pairs := unjudged_pairs(run, name, sample)).is_empty():
            return [f"Every item that {name} looks at is judged, so there is no sheet."]
        write_sheet(out, pairs)
        return [
            f"Wrote {counted(pairs.height, 'unjudged pair')} to {out}. Fill in `grade`, on the judgments' scale.",
            *([_WITHOUT_TEXTS] if pairs["text"].is_null().all() else []),
            f"Then list the sheet in the suite, after the judgments that it has: judgments: [qrels.txt, {out.name}]",
        ]
    labelled, kept = labels_scorers(run.report)[name], LabelFolder.of(store, name)
    standing, items = Standing(kept.labels()), blind_queue(run, name, sample)
    if not (items := [one for one in items if not rater or rater_key(rater) not in standing.blind(one.subject)]):
        return ["No answer of those cases is left to label, so there is no sheet."]
    subjects = [item.subject for item in items]
    kept.keep(Sheet(scorer=name, levels=list(labelled.levels), rubric=labelled.rubric, subjects=subjects))
    write_sheet(out, sheet_of(items, name))
    levels = (level + (f" ({meaning})" if meaning else "") for level, meaning in labelled.described_levels.items())
    return [
        f"Wrote {counted(len(items), 'answer')} of {counted(len({one.case for one in subjects}), 'case')} to {out}.",
        *([f"The question is: {labelled.rubric}"] if labelled.rubric else []),
        f"Each `label` is one of: {', '.join(levels)}.",
        f"Then: scoregate label --import {quote(str(out))} --rater {quote(rater or 'NAME')}{store.option}",
    ]


def take_in(store: Store, file: str, rater: str) -> list[str]:
    """Nothing is kept unless the whole sheet is sound. To import a sheet twice changes nothing."""
    by_scorer, blank = labels_in(file, store, rater.strip())
    lines = []
    for name, (sheet, labels) in by_scorer.items():
        standing = Standing((kept := LabelFolder.of(store, name)).labels())
        earlier = [standing.blind(label.subject).get(rater_key(rater)) for label in labels]
        changes = [
            (new, old)
            for new, old in zip(labels, earlier, strict=True)
            if not old or (old.level, old.note) != (new.level, new.note)
        ]
        if (skips := standing.skips(sheet.subjects, labels)) or changes:
            kept.add([*(new for new, _ in changes), *skips])
        corrected = sum(old is not None for _, old in changes)
        others = {"corrected": corrected, "already there": len(labels) - len(changes)}
        more = "".join(f", {count:,} {what}" for what, count in others.items() if count)
        lines.append(f"{name}: {counted(len(changes) - corrected, 'new label')} by {rater}{more}.")
        if skips:
            lines.append(f"{counted(len(skips), 'answer')} passed over. To a gate, that is missing evidence.")
    if blank or not by_scorer:
        lines.append(f"{counted(blank, 'row')} had no label." if by_scorer else f"{file} holds no label.")
    return lines + ["The next run of the suite will use them."] * bool(by_scorer)


def _scorer(run: StoredRun, asked: str | None) -> str:
    fitting = [name for name, one in run.report.scorers.items() if one.config["type"] in ("labels", "ranking")]
    if not fitting:
        hint = "Add one to the suite, as in `people: {type: labels, levels: [bad, good]}`, and run it again."
        raise InputError("it has no scorer of the type `labels` or `ranking`", hint, run.location)
    if asked is None and len(fitting) > 1:
        raise InputError(
            f"it has several scorers to label for: {', '.join(fitting)}", "Name one with --scorer.", run.location
        )
    if asked is not None and asked not in fitting:
        raise InputError(
            f"it has no `labels` or `ranking` scorer {quoted(asked)}", suggestion(asked, fitting), run.location
        )
    return asked or fitting[0]
