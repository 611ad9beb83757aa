"""`Program`: an external program, with its input files and where its results are."""

import math
import os
import re
import shutil
import warnings
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from surrogate_hub.errors import SurrogateError, SurrogateWarning
from surrogate_hub.planning.external.folders import RECORD, STDERR, STDOUT, RunFolders
from surrogate_hub.planning.external.templates import Template, fill, placeholders, read_templates
from surrogate_hub.planning.file_roles import FOLDER
from surrogate_hub.tables.names import several, tidy
from surrogate_hub.text import listing, quote

# These stay where they are, since they may load the files beside them.
_SCRIPT = re.compile(r"(?i)\.(py|pyz|sh|bash|jl|m|r|pl|rb|js|jar|lua|tcl|ps1|bat|cmd|exe)")
_MEANS_SOMETHING_TO_CMD = re.compile(r'[&|<>^%!"\r\n]')


class Program:
    """An external program as a simulator, for `loop`. Each run has a folder of its own.

    Args:
        command: The program and each of its arguments. No shell sees them. `{name}` stands for an
            input's value, and `{name:8.3f}` formats it.
        templates: Files or folders to copy into each run's folder, filled in the same way. A dict
            also gives the name that each has there.
        outputs: The results that every run must give. By default, all that are numbers.
        results: A file that the program writes in its folder: JSON, CSV or `name = value` lines.
            By default such lines are read from its standard output.
        timeout: The seconds after which a run is ended, and counts as failed.
        folder: Where the runs' folders go. By default, the loop's file without ".csv".
    """

    def __init__(
        self,
        command: Sequence[Any],
        *,
        templates: Any = (),
        outputs: Any = None,
        results: str | os.PathLike[str] | None = None,
        timeout: float | None = None,
        folder: str | os.PathLike[str] | None = None,
    ) -> None:
        if isinstance(command, str | os.PathLike) or not command:
            raise SurrogateError(
                "The command is a list of the program and its arguments, such as "
                f"['./solver', '{{load}}'], not {command!r}."
            )
        if timeout is not None and not (
            isinstance(timeout, int | float | np.number) and 0 < timeout < math.inf
        ):
            raise SurrogateError(f"The timeout must be a number of seconds, not {timeout!r}.")
        self.command, self._home = tuple(map(str, command)), Path.cwd()
        self.templates = read_templates(templates)
        self.outputs = tuple(dict.fromkeys(tidy(str(name)) for name in several(outputs)))
        self.results = PurePath(results or STDOUT)
        self.timeout: float | None = None if timeout is None else float(timeout)
        self.folder = None if folder is None else Path(folder).absolute()
        if self.results.anchor or ".." in self.results.parts:
            raise SurrogateError(f"The results must be in each run's own folder, unlike {results}.")
        for each in self.templates:
            if str(each.name) in (RECORD, STDOUT, STDERR):
                raise SurrogateError(
                    f"A run's folder has its own {each.name}. Rename the template."
                )
        # One left from a trial run would pass for the results of a run that wrote none.
        self.templates = tuple(t for t in self.templates if t.name != self.results or t.text)
        if not placeholders(self.command[0]):
            self._find(self.command[0], self._home)

    def __repr__(self) -> str:
        return f"Program({[*self.command]})"

    def __call__(
        self, setting: Mapping[str, Any] | None = None, /, **values: Any
    ) -> dict[str, float | str]:
        """Make one run, by default under "runs". Return its results and folder, or raise."""
        folders = RunFolders(self, self.folder or self._home / "runs", self._home)
        with folders.permitted():
            outcome = folders.run({**(setting or {}), **values})
        if outcome.failure is not None:
            raise SurrogateError(f"The run in {outcome.results[FOLDER]} failed: {outcome.failure}")
        return outcome.results

    def check(self, inputs: Sequence[str]) -> None:
        """Refuse inputs that the program would never get, as after a slip in a placeholder."""
        if both := [name for name in self.outputs if name in inputs]:
            raise SurrogateError(f"{listing(both)} cannot be both an input and an output.")
        texts = [(word, "the command") for word in self.command]
        texts += [(each.text, str(each.source)) for each in self.templates if each.text]
        places = {name: place for text, place in texts for name in placeholders(text)}
        unknown = {name.casefold().strip(): name for name in places if name not in inputs}
        unused = [name for name in inputs if name not in places]
        for name in [*unused, *(name for name in inputs if name not in unused)]:
            near = get_close_matches(name.casefold(), unknown, 1, 0.5 if name in unused else 0.8)
            typed = unknown[near[0]] if near else ""
            slip = f"{{{typed}}} in {places.get(typed)} is no input. Did you mean {{{name}}}?"
            if name in unused and (near or len(unused) < len(inputs)):
                raise SurrogateError(
                    f"The input {quote(name)} would never reach the program. "
                    + (slip if near else f"Put {{{name}}} in an argument or a template.")
                )
            if near:
                warnings.warn(f"{slip} It is left as it is.", SurrogateWarning, 4)
        if unused:
            for each in self._arguments(self.command[1:])[1]:
                if {*inputs} & placeholders(Template.read(each.source, each.name).text or ""):
                    raise SurrogateError(
                        f"{each.name} has placeholders. To have them filled, name it as a template."
                    )
            warnings.warn(
                f"No argument or template has a placeholder such as {{{inputs[0]}}}, so the "
                f"program gets its inputs only if it reads {RECORD} in its folder.",
                SurrogateWarning,
                4,
            )

    def prepare(self, folder: Path, setting: Mapping[str, Any]) -> list[str]:
        """Write a run's files, and return its command as it must be from within its folder."""
        first, *rest = (fill(word, setting) for word in self.command)
        program, (arguments, copies) = self._find(first, folder), self._arguments(rest)
        if os.name == "nt" and program.lower().endswith((".bat", ".cmd")):  # cmd.exe runs these.
            for word in filter(_MEANS_SOMETHING_TO_CMD.search, arguments):
                raise SurrogateError(f"A batch file cannot safely take the argument {quote(word)}.")
        for each in [*copies, *self.templates]:
            each.write(folder, setting)
        return [program, *arguments]

    def _find(self, word: str, folder: Path) -> str:
        if name := self._template_named(word):
            return str(folder / name)
        path = self._home / os.path.expanduser(word)
        on_path = None if os.path.dirname(word) else shutil.which(word)
        if found := on_path or shutil.which(path):
            return os.path.join(self._home, found)
        if path.is_file():
            if os.name == "nt" and path.suffix.lower() == ".exe":
                return str(path)
            raise SurrogateError(
                f"{word} is not executable. Make it so, or put what runs it first, as in: "
                f"python {word}"
            )
        advice = " Give each argument as a word of its own." * (" " in word)
        raise SurrogateError(f"There is no program {quote(word)}, here or on the PATH.{advice}")

    def _template_named(self, word: str) -> PurePath | None:
        path = Path(os.path.abspath(self._home / word))
        if os.path.normpath(word) == ".":
            return None
        return next((t.name for t in self.templates if t.name == PurePath(word)), None) or next(
            (t.name for t in self.templates if t.source == path), None
        )

    def _arguments(self, words: Sequence[str]) -> tuple[list[str], list[Template]]:
        """Make paths that were typed in the starting folder hold in a run's.

        A file of data is copied, since the program may write to it: say one left by a trial run.
        """
        arguments, copies = [], []
        for word in words:
            option, typed = re.split(r"(?<==)|^(?![-\w]+=)", word, maxsplit=1)
            path, name = self._home / typed, PurePath(typed)
            if not typed or name == self.results:
                pass
            elif template := self._template_named(typed):
                typed = typed if name == template else str(template)
            elif name.anchor:
                pass
            elif ".." in name.parts or (os.path.isdir(path) and os.path.dirname(typed)):
                typed = os.path.join(self._home, typed) if os.path.exists(path) else typed
            elif os.path.isfile(path):
                is_program = not name.suffix and os.access(path, os.X_OK)
                if is_program or _SCRIPT.fullmatch(name.suffix):
                    typed = str(path)
                else:
                    copies.append(Template(path, name))
            arguments.append(option + typed)
        return arguments, copies
