"""The types for writing a Pawl plugin in Python. wit/plugin.wit has the rules and limits of each part."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Protocol

Json = Any
Risk = Literal["low", "medium", "high"]


class Invalid(Exception):
    """An argument is wrong in a way that its schema cannot say."""


class Refused(Exception):
    """A guard has tripped, or the host does not allow this. No one is prompted."""


class Unavailable(Exception):
    """The backend is down, or its reply was lost. After an effect, this makes the outcome unknown."""


class Failed(Exception):
    """The backend returned an error, or the tool itself failed."""


class NoOp(Exception):
    """Raised from `preflight` when the target is already as asked."""

    def __init__(self, message: str, output: Json) -> None:
        super().__init__(message)
        self.output = output


@dataclass
class File:
    """A path under one of the instance's `dirs`."""

    dir: str
    path: str = ""


@dataclass
class Http:
    """A request to the target: a read for `Host.http`, or an effect."""

    method: str
    path: str
    body: Json = None
    query: dict[str, str] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Rpc:
    """A JSON-RPC call: a read for `Host.rpc`, or an effect."""

    method: str
    params: Json


@dataclass
class FileEffect:
    """`contents` is text, or a secret argument just as it was received."""

    action: Literal["create", "replace", "remove"]
    file: File
    contents: Json = None


def create_file(file: File, contents: Json) -> FileEffect:
    return FileEffect("create", file, contents)


def replace_file(file: File, contents: Json) -> FileEffect:
    return FileEffect("replace", file, contents)


def remove_file(file: File) -> FileEffect:
    return FileEffect("remove", file)


@dataclass
class Response:
    status: int
    headers: dict[str, str]
    body: bytes

    def json(self) -> Json:
        """The body, if the status is 2xx."""
        if not 200 <= self.status < 300:
            raise (Unavailable if self.status >= 500 else Failed)(f"the backend answered {self.status}")
        return json.loads(self.body or "null")


@dataclass
class Change:
    """`fingerprint` must change if the resource is replaced by another of the same name, and not otherwise."""

    action: str
    resource: str
    fingerprint: str
    before: Json = None
    after: Json = None


@dataclass
class Plan:
    """Whatever changes by itself goes in `notes`. Anywhere else, it makes the plan stale."""

    summary: str
    changes: list[Change]
    effects: list[Http | Rpc | FileEffect]
    notes: list[str] = field(default_factory=list)
    risk: Risk | None = None
    irreversible: bool = False


class Host(Protocol):
    """The reads that a tool can make. A test can pass any object with the methods that its tool uses."""

    settings: Json

    def http(self, request: Http) -> Response: ...
    def rpc(self, request: Rpc) -> Json: ...
    def dirs(self) -> list[str]: ...
    def entries(self, directory: File) -> list[Any]: ...
    def stat(self, file: File) -> Any: ...
    def read(self, file: File) -> bytes: ...
    def sleep(self, seconds: float) -> None: ...


class Run(Protocol):
    """An approved plan."""

    changes: list[Change]

    def fire(self) -> Any:
        """Sends the next effect. Returns a `Response`, a JSON-RPC result, or None for a file."""

    def undo_with(self, tool: str, arguments: Json) -> None:
        """Names the call that reverses this one."""


class Tool(ABC):
    """Its docstring describes it to a model. `schema` is the JSON Schema of its object of arguments."""

    name: ClassVar[str]
    schema: ClassVar[Json] = {}


class ReadTool(Tool):
    @abstractmethod
    def query(self, host: Host, arguments: Json) -> Json: ...


class WriteTool(Tool):
    risk: ClassVar[Risk]
    reversible: ClassVar[bool] = False
    deadline_seconds: ClassVar[int | None] = None

    @abstractmethod
    def preflight(self, host: Host, arguments: Json) -> Any:
        """Looks at the target. Returns what `dry_run` needs, or raises `Refused` or `NoOp`."""

    @abstractmethod
    def dry_run(self, host: Host, arguments: Json, found: Any) -> Plan: ...

    @abstractmethod
    def execute(self, host: Host, arguments: Json, run: Run) -> Json:
        """Fires the effects, checks the result, and returns it."""


@dataclass
class Plugin:
    """A route is `GET /things/*`, or a JSON-RPC method. `auth` is `bearer`, `basic`, or the name of a header."""

    tools: list[Tool]
    routes: list[str] = field(default_factory=list)
    auth: str | None = None
    settings_schema: Json = None
