"""A graph as C statements on one array of working space, `w`."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from textwrap import indent

import numpy as np

from surrogate_hub.export.graph import ELEMENTWISE, Step, schedule

BLOCK = 8  # The template's `multiply` keeps this many sums in registers.
_DEEPEST = 24  # C99 promises only 63 nested parentheses.
_FORMS = {
    "add": "({} + {})",
    "subtract": "({} - {})",
    "multiply": "({} * {})",
    "divide": "({} / {})",
    "less": "(double)({} < {})",
    "equal": "(double)({} == {})",
    "where": "({} != 0 ? {} : {})",
    "power": "pow({}, {})",
    "minimum": "sh_least({}, {})",
    "maximum": "sh_most({}, {})",
    "absolute": "fabs({})",
    "square": "sh_square({})",
    **{name: name + "({})" for name in ("sqrt", "exp", "log", "sin", "tanh", "rint")},
}


def number(value: float) -> str:
    if math.isfinite(value):
        return repr(value)
    return "(double)NAN" if math.isnan(value) else "HUGE_VAL" if value > 0 else "-HUGE_VAL"


def string(text: str) -> str:
    """Return a literal in UTF-8, in which nothing can end it or start a comment or a trigraph."""
    raw = text.encode(errors="replace")[:4000]  # C99 promises strings of 4095 bytes.
    plain = b" _-.,:;=+()[]<>%"
    cells = (chr(b) if bytes([b]).isalnum() or b in plain else f"\\{b:03o}" for b in raw)
    return f'"{"".join(cells)}"'


def listed(cells: Iterable[str]) -> str:
    cells = list(cells)
    lines = (", ".join(cells[first : first + 4]) for first in range(0, len(cells), 4))
    return "{\n" + indent(",\n".join(lines), "    ") + "\n}"


class Tables:
    """The constant arrays, which several programs share."""

    def __init__(self) -> None:
        self.declarations: list[str] = []
        self._names: dict[Step, str] = {}

    def of(self, step: Step) -> str:
        if step not in self._names:
            name = self._names[step] = f"sh_table{len(self._names)}"
            data = step.data
            if step.operation == "matmul" and step.width > 1:
                padded = np.pad(data, [(0, 0), (0, -step.width % BLOCK)])
                data = padded.reshape(len(data), -1, BLOCK).swapaxes(0, 1)
            kind, text = ("long", str) if step.operation == "take" else ("double", number)
            cells = listed(map(text, data.ravel().tolist()))
            self.declarations.append(f"static const {kind} {name}[] = {cells};")
        return self._names[step]


class Program:
    """The `statements` that read the inputs from the start of `w`, and leave the results in it.

    An elementwise step with one user joins that user's loop. Space is used again once it is free.
    """

    def __init__(self, results: Sequence[Step], tables: Tables, inputs: int) -> None:
        self.statements: list[str] = []
        self.size, self._tables = inputs, tables
        self._offsets: dict[Step, int] = {}
        steps = schedule(results)
        self._joined = _joined(steps, results)
        stored = [s for s in steps if s not in self._joined and s.operation != "constant"]
        reads = {step: self._reads(step) for step in stored}
        last_reader = {each: step for step in stored for each in reads[step]}
        free: defaultdict[int, list[int]] = defaultdict(list)
        for step in stored:
            if step.operation == "input":
                self._offsets[step] = 0
                continue
            if spare := free[_room(step)]:
                self._offsets[step] = spare.pop()
            else:
                self._offsets[step], self.size = self.size, self.size + _room(step)
            self.statements += self._statements(step)
            for each in reads[step]:
                if last_reader[each] is step and each.arguments and each not in results:
                    free[_room(each)].append(self._offsets[each])

    def _reads(self, step: Step) -> dict[Step, None]:
        parts = (self._reads(a) if a in self._joined else [a] for a in step.arguments)
        return dict.fromkeys(each for part in parts for each in part)

    def element(self, step: Step, index: str = "i") -> str:
        """Return an expression for one element of a step's result."""
        if step in self._joined:
            return self._formula(step, index)
        if step.operation == "constant":
            if step.width > 1:
                return f"{self._tables.of(step)}[{index}]"
            return f"({text})" if (text := number(step.data.item()))[0] == "-" else text
        return f"w[{self._offsets[step]}{f' + {index}' if step.width > 1 else ''}]"

    def _formula(self, step: Step, index: str = "i") -> str:
        return _FORMS[step.operation].format(*(self.element(a, index) for a in step.arguments))

    def _statements(self, step: Step) -> list[str]:
        first, start = step.arguments[0], self._offsets[step]
        if step.operation == "concatenate":
            starts = start + np.cumsum([0, *(part.width for part in step.arguments)])
            parts = zip(step.arguments, starts, strict=False)
            return [_filling(at, part.width, self.element(part)) for part, at in parts]
        if _is_sum(step):
            factor = "" if step.data is None else f"{self._tables.of(step)}[i] * "
            loop = f"for (long i = 0; i < {first.width}; i++) s += {factor}{self.element(first)};"
            return [f"{{ double s = 0; {loop} w[{start}] = s; }}"]
        if step.operation == "matmul":
            row, matrix = f"w + {self._offsets[first]}, {first.width}", self._tables.of(step)
            return [f"sh_multiply(w + {start}, {step.width}, {row}, {matrix});"]
        if step.operation == "gather":
            value = self.element(
                first, f"sh_place({self.element(step.arguments[1])}, {first.width})"
            )
        elif step.operation == "take":
            is_run = (np.diff(step.data) == 1).all()
            place = f"{step.data[0]}{' + i' * (step.width > 1)}"
            value = self.element(first, place if is_run else f"{self._tables.of(step)}[i]")
        else:
            value = self._formula(step)
        return [_filling(start, step.width, value)]


def _filling(start: int, width: int, value: str) -> str:
    if width == 1:
        return f"w[{start}] = {value};"
    return f"for (long i = 0; i < {width}; i++) w[{start} + i] = {value};"


def _room(step: Step) -> int:
    return 1 if step.width == 1 else step.width + -step.width % BLOCK


def _is_sum(step: Step) -> bool:
    return step.operation in ("sum", "matmul") and step.width == 1


def _joined(steps: Sequence[Step], results: Sequence[Step]) -> set[Step]:
    """Return the steps that are written inside their user's expression."""
    uses = Counter([*results, *(each for step in steps for each in step.arguments)])
    depths: dict[Step, int] = {}
    joined = set()
    for step in steps:
        is_loop = step.operation in ELEMENTWISE
        own = [
            each
            for each in step.arguments
            if each.operation in ELEMENTWISE and uses[each] == 1 and depths[each] < _DEEPEST
            if (each.width == step.width if is_loop else _is_sum(step))
        ]
        joined.update(own)
        depths[step] = 1 + max(map(depths.__getitem__, own), default=0)
    return joined
