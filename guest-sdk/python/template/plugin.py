"""Notes, kept one to a file. Build it with `pawl plugin build`, and test it with `python -m unittest`."""

from typing import ClassVar

from pawl import Change, File, Host, Json, Plan, Plugin, ReadTool, Refused, Run, WriteTool, create_file


class List(ReadTool):
    """Lists the notes."""

    name = "list"

    def query(self, host: Host, arguments: Json) -> list[str]:
        return [entry.name for entry in host.entries(File("data"))]


class Add(WriteTool):
    """Adds a note. It will not overwrite one."""

    name = "add"
    schema: ClassVar = {
        "properties": {"name": {"type": "string"}, "text": {"type": "string"}},
        "required": ["name", "text"],
    }
    risk = "low"

    def preflight(self, host: Host, arguments: Json) -> File:
        note = File("data", arguments["name"])
        if host.stat(note):
            raise Refused("there is already a note of that name")
        return note

    def dry_run(self, host: Host, arguments: Json, found: File) -> Plan:
        change = Change("create", found.path, fingerprint="absent", after=arguments["text"])
        return Plan(f"Add the note {found.path}", [change], [create_file(found, arguments["text"])])

    def execute(self, host: Host, arguments: Json, run: Run) -> Json:
        run.fire()
        return {"added": arguments["name"]}


PLUGIN = Plugin(tools=[List(), Add()])
