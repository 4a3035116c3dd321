"""BPE models, and char models, which are BPE models with no merges."""

import math
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import chain, groupby, product

from tokenkiln.families.listed.regexes import END, longest_of
from tokenkiln.families.sentencepiece.doubts import Conversion, Doubt
from tokenkiln.families.sentencepiece.model import Model, Piece
from tokenkiln.families.sentencepiece.overlaps import joins
from tokenkiln.families.stages import Json, bpe_model, escape, final_parts, split

Merges = dict[str, list[str]]  # A piece → its two parts.


def convert_bpe(model: Model, names: list[str], unknown: int | None) -> Conversion:
    scores = model.scores(Piece.NORMAL, Piece.UNUSED) if model.kind == "bpe" else {}
    # sentencepiece puts 0.0 before -0.0.
    rank = {p: -score or -math.copysign(1e-300, score) for p, score in scores.items()}
    # Symbols are set aside first, so nothing that holds one is ever built.
    symbol = longest_of(model.symbols)
    doubts: list[Doubt] = []
    parts = ((piece, final_parts(piece, rank)) for piece in sorted(rank, key=rank.__getitem__))
    merges = {piece: pair for piece, pair in parts if len(pair) == 2}
    _drop_inexpressible(merges, model, rank, doubts)
    order = _order(merges, rank, doubts)

    options: Json = {"fuse_unk": True, "byte_fallback": model.byte_fallback}
    options["unk_token"] = None if unknown is None else names[unknown]
    splits = []
    if any(len(text) > 1 for text in model.symbols):
        # No merge builds a symbol, so each is isolated and then looked up whole.
        options["ignore_merges"] = True
        unbuilt = {name for name in names if len(name) > 1} - merges.keys() - {*model.symbols}
        splits = [split(symbol), *_break_up(unbuilt, model, {p: rank[p] for p in merges})]
    return Conversion(bpe_model(names, map(merges.__getitem__, order), **options), splits, doubts)


def _break_up(names: set[str], model: Model, rank: dict[str, float]) -> list[Json]:
    """Keep a stretch of text that spells one of `names` from being looked up whole."""
    rests, shortened, depth = defaultdict(list), [], 1
    for name in sorted(names):
        if " " in name and model.space != " ":
            continue
        parts = final_parts(name, rank)
        known = [model.byte_fallback or part in model.real for part in parts]
        gaps = (i for i in range(1, len(parts)) if known[i - 1] or known[i])
        if (gap := next(gaps, None)) is None:
            shortened.append(name)  # It is one unknown token, as its first character would be.
            continue
        left, right = "".join(parts[:gap]), "".join(parts[gap:])
        rests[left].append(right)
        if left in names or right in names:
            depth = max(depth, len(parts) - 1)
    cuts = "|".join(rf"{escape(left)}(?={longest_of(rights)}\z)" for left, rights in rests.items())
    steps = [split(rf"\A(?:{cuts})")] * depth if cuts else []
    if shortened:
        tails = (rf"(?<=\A{escape(name[0])}){escape(name[1:])}{END}" for name in shortened)
        steps.append(split("|".join(tails), "Removed"))
    return steps


def _drop_inexpressible(
    merges: Merges, model: Model, rank: dict[str, float], doubts: list[Doubt]
) -> None:
    """sentencepiece merges characters that are not pieces, and takes unused pieces apart again."""
    strays = [piece for piece in merges if not model.real.issuperset(piece) and piece in model.real]
    if strays:
        doubts.append(Doubt("a piece holds a character that is not a piece itself", strays))
    unused = {piece: merges.pop(piece) for piece in list(merges) if piece not in model.real}
    for piece in strays:
        del merges[piece]
    if not unused:
        return
    # Unused pieces change nothing if they are built only after every other merge.
    last = max(map(rank.__getitem__, merges), default=-math.inf)
    needs_unused = [piece for piece, pair in merges.items() if not unused.keys().isdisjoint(pair)]
    early, kept = [piece for piece in unused if rank[piece] <= last], list(merges)
    if needs_unused or early:
        rivals = (t for u, p in product(early, kept) for t in (*joins(u, p), *joins(p, u)))
        cause = "unused pieces take part in merging before they are split up again"
        doubts.append(Doubt(cause, chain(needs_unused, rivals)))
    for piece in needs_unused:
        del merges[piece]


def _order(merges: Merges, rank: dict[str, float], doubts: list[Doubt]) -> list[str]:
    """Ranks cannot tie. Where scores do, sentencepiece takes the leftmost merge first."""
    first_use: dict[str, float] = {}
    for piece, pair in merges.items():
        for part in pair:
            first_use.setdefault(part, rank[piece])
    order = []
    for level, group in groupby(merges, rank.__getitem__):
        tied = list(group)
        if len(tied) > 1:
            tied.sort(key=len, reverse=True)
            uses = [first_use.get(piece, math.inf) for piece in tied]
            cause = "pieces tie in score, and which goes first depends on the text"
            if all(len(set(piece)) == 1 for piece in tied) and min(uses) >= level:
                # In a run of one character, leftmost first means longest first.
                lengths = range(2, 4 * len(tied[0]))
                runs = [char * n for char in {piece[0] for piece in tied} for n in lengths]
                doubts.append(Doubt(cause, runs, exhaustive=True))
            elif min(uses) > level and (untied := _left_first(tied, merges)):
                tied = untied
            else:
                doubts.append(Doubt(cause, _contests(tied)))
        order += tied
    return order


def _left_first(tied: list[str], merges: Merges) -> list[str] | None:
    """An order in which, of two merges that want the same part, the left one comes first."""
    ending_in = defaultdict(list)
    for piece in tied:
        ending_in[merges[piece][1]].append(piece)
    earlier = {p: [other for other in ending_in[merges[p][0]] if other != p] for p in tied}
    try:
        return list(TopologicalSorter(earlier).static_order())
    except CycleError:
        return None


def _contests(tied: list[str]) -> Iterator[str]:
    yield from tied
    for left, right in product(tied[:1000], repeat=2):
        yield from joins(left, right)
    for left, right in product(tied, repeat=2):
        yield left + right
