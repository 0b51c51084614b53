"""What the readers of one suite's prompts, providers and tests share."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from promptgauge.formats.problems import Fault, Problems
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Model
from promptgauge.templates.environment import env_named, require_env
from promptgauge.templates.names import KeyPath
from promptgauge.templates.prompts import texts_in
from promptgauge.templates.render import names_in

ModelCheck = Callable[[Model, LocalAccess], None]


@dataclass
class ParseContext:
    # None for an upload.
    local: LocalAccess | None
    check_model: ModelCheck | None = None
    problems: Problems = field(default_factory=Problems)
    working_folder: Path = field(default_factory=Path.cwd)
    # What the user should hear of how the files were read.
    notes: list[str] = field(default_factory=list)
    # Each variable that a check, a prefix or another variable needs, with the first place that does.
    needed: dict[KeyPath, str] = field(default_factory=dict)
    # Those, and whatever else any template names.
    named: set[KeyPath] = field(default_factory=set)
    # The reference to each image and PDF that has been read.
    attachments: dict[Path, str] = field(default_factory=dict)
    # Whether the suite has extensions, which may set variables that no case defines.
    extended: bool = False
    checked_models: set[str] = field(default_factory=set)
    # Called before each piece of work whose number the input decides. It raises when an upload's time is up.
    keep_time: Callable[[], None] = lambda: None
    _noted: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.notes += self.problems.notes
        self.problems.notes = self.notes

    @property
    def env(self) -> Mapping[str, str]:
        return self.local.env if self.local else {}

    def bind(self, name: str, value: object) -> str:
        """Keeps what must not be stored. The key comes out the same whenever the same suite is read."""
        if self.local is None:
            raise Fault("only a suite on your own machine may set keys, headers or functions")
        key, n = name, 1
        while self.local.bound.setdefault(key, value) != value:
            n += 1
            key = f"{name}#{n}"
        return key

    def is_template(self, value: Any, place: str, *, sees_env: bool) -> bool:
        """Whether any text in `value` needs rendering. Notes the variables that it needs."""
        templates = [text for text in texts_in(value) if "{{" in text or "{%" in text]
        for template in templates:
            self.keep_time()
            if sees_env:
                self.require_env(template)
            needed, named = names_in(template)
            self.named |= named
            self.need((path for path in needed if not (sees_env and path[0] == "env")), place)
        return bool(templates)

    def need(self, paths: Iterable[KeyPath], place: str) -> None:
        for path in sorted(paths):
            self.needed.setdefault(path, place)
            self.named.add(path)

    def require_env(self, template: str) -> None:
        if self.local:
            self.local.env_used.update(env_named(template))
        require_env(template, self.env)

    def note_once(self, kind: str, text: str) -> None:
        if kind not in self._noted:
            self._noted.add(kind)
            self.notes.append(text)


def names_env(value: Any) -> bool:
    return any(map(env_named, texts_in(value)))


def name_of(function: object) -> str:
    return str(getattr(function, "__name__", type(function).__name__)).strip("<>")
