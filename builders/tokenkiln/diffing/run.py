"""Look for a text that differs, and where there is none, for a proof that none exists."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tokenkiln.diffing import observed, proof
from tokenkiln.diffing.result import Change, Diff
from tokenkiln.diffing.side import Side
from tokenkiln.errors import InputError
from tokenkiln.progress import Progress, silent
from tokenkiln.runtime_names import FAST, FILE, INSTALLED, NO_CODE, SLOW
from tokenkiln.snapshots import local_folder
from tokenkiln.tokenizer_files import file_names, is_tokenizer_part
from tokenkiln.verification.probe import Loaded, Probe, ProbeError

_TIES = "splits with tied scores now go in transformers as they always did in tokenizer.json"
_REBUILT = "the installed transformers alone: both tokenizer.json files give the same ids"


def diff(
    old: str | Path,
    new: str | Path,
    *,
    trust_remote_code: bool = False,
    progress: Progress = silent,
) -> Diff:
    """Compare two folders, or Hub repos written as `owner/repo[@revision]`."""
    sides = []
    for label, given in (("old", old), ("new", new)):
        progress(f"reading {given}")
        if isinstance(given, Path) and not given.is_dir():
            raise InputError(f"{given} is not a folder")
        folder = local_folder(str(given))
        if not any(map(is_tokenizer_part, file_names(folder))):
            raise InputError(f"{given} holds no tokenizer")
        sides.append(Side(label, folder))
    return compare(sides[0], sides[1], trust_remote_code, progress)


def compare(old: Side, new: Side, trusted: bool, progress: Progress) -> Diff:
    if old.same_files(new):
        return Diff()
    progress("comparing the tokenizers")
    with Probe(INSTALLED) as probe:
        run = _Run(old, new, probe)
        try:
            run.in_every_load(trusted)
        except ProbeError as error:
            run.diff.doubts.append(f"the comparison stopped: {_brief(error)}")
    run.diff.doubts = list(dict.fromkeys(run.diff.doubts))
    return run.diff


def _brief(error: ProbeError) -> str:
    return " ".join(str(error).split())[:300]


class _Run:
    def __init__(self, old: Side, new: Side, probe: Probe) -> None:
        self.old, self.new, self.sides, self.probe = old, new, (old, new), probe
        self.diff = Diff()
        self.copies = {
            side: side.copy_to(Path(tempfile.mkdtemp(dir=probe.scratch))) for side in self.sides
        }
        self.same_engine = bool(old.plan and new.plan and proof.same_engine(old.plan, new.plan))

    def load(self, side: Side, how: str, *, needed: bool = True) -> Loaded | None:
        try:
            return self.probe.load(self.copies[side], how)
        except ProbeError as error:
            if needed:
                self.diff.doubts.append(f"the {side.label} one does not load: {_brief(error)}")
            return None

    def in_every_load(self, trusted: bool) -> None:
        plain = [self.load(side, NO_CODE, needed=not side.modules) for side in self.sides]
        if bool(plain[0]) != bool(plain[1]) and (self.new if plain[0] else self.old).modules:
            before, after = (one is None for one in plain)
            self.diff.changes.append(Change("needs trust_remote_code", before, after, after))
        if plain[0] and plain[1]:
            self.compare(plain[0], plain[1])
        coded = [
            self.with_code(side, loaded, trusted)
            for side, loaded in zip(self.sides, plain, strict=True)
        ]
        if coded[0] and coded[1] and coded != plain:
            self.compare(coded[0], coded[1])
        if keys := proof.unequal_settings(self.old.config, self.new.config):
            self.diff.doubts.append(f"tokenizer_config.json differs in {keys!r:.200}")

    def with_code(self, side: Side, plain: Loaded | None, trusted: bool) -> Loaded | None:
        """What stands for a load with trust_remote_code."""
        if not side.modules:
            return plain
        if side.plan:  # Its classes are verified to give the ids of its tokenizer.json.
            return plain or self.load(side, SLOW if side.plan.code_only else NO_CODE)
        how = "samples cannot prove it" if trusted else "pass --trust-remote-code to try it"
        self.diff.doubts.append(
            f"the {side.label} one has code that this tokenkiln does not render; {how}"
        )
        return self.load(side, FAST) if trusted else None

    def compare(self, old: Loaded, new: Loaded) -> None:
        diff = self.diff
        rules = [self.rules(loaded) for loaded in (old, new)]  # Before a call changes them.
        if self.settle_ties(old, new, rules[0]):
            rules[0] = self.rules(old)
            diff.changes.append(Change(_TIES, None, None, breaking=False))
        views = [
            observed.View(old, self.old.placeholders),
            observed.View(new, self.new.placeholders),
        ]
        observed.compare_vocabularies(views[0], views[1], diff)
        diff.changes += [c for c in observed.changed_settings(*views) if c not in diff.changes]
        self.prove(rules)
        if rules[0] and rules[1] and not proof.same_decoder(rules[0], rules[1]):
            diff.changes.append(Change("the decoder", None, None, breaking=False))
        files = self.files() if old.how == new.how == NO_CODE else []
        self.prove([self.rules(loaded) for loaded in files])
        texts = observed.texts_for(views[0], views[1], thorough=bool(diff.doubts or diff.moved))
        observed.search(old, new, views, texts, diff)
        if files and not diff.differences:
            observed.search(files[0], files[1], views, texts, diff)
        elif files:
            found = diff.differences[0]
            before, after = (one.encode([found.text], framed=True) for one in files)
            if before == after:
                diff.differences[0] = replace(found, note=f"{found.note}, in {_REBUILT}")

    def settle_ties(self, old: Loaded, new: Loaded, rules: proof.Rules | None) -> bool:
        """A folder whose loaders break ties in two ways is held to its tokenizer.json."""
        file = self.copies[self.old] / "tokenizer.json"
        return bool(
            old.class_name != new.class_name
            and rules
            and rules["model"]["type"] == "Unigram"
            and file.is_file()
            and self.probe.ask("for_diff", "take_scores_from", handle=old.handle, file=str(file))
        )

    def files(self) -> list[Loaded]:
        """Both tokenizer.json files, as runtimes read them that do not rebuild the pipeline."""
        if "tokenizer.json" not in self.old.names or (self.old.plan and self.new.plan):
            return []
        loaded = [one for side in self.sides if (one := self.load(side, FILE))]
        return loaded if len(loaded) == len(self.sides) else []

    def rules(self, loaded: Loaded) -> proof.Rules | None:
        function = "file_rules" if loaded.how == FILE else "rules"
        return self.probe.ask("for_diff", function, handle=loaded.handle) or None

    def prove(self, rules: Sequence[proof.Rules | None]) -> None:
        if self.same_engine or not rules:
            return
        if not (rules[0] and rules[1]):
            self.diff.doubts.append("Python code decides the ids, and the files differ")
            return
        unused = self.old.placeholders | self.new.placeholders
        for part in proof.unequal_rules(rules[0], rules[1], set(self.diff.added), unused):
            self.diff.doubts.append(f"the {part} differ")
