"""Implements the exports of wit/plugin.wit with the tools in plugin.py. componentize-py generates `wit_world`."""

import inspect
import json
from collections.abc import Callable, Iterator
from typing import Any

import pawl
import wit_world
from componentize_py_types import Err
from plugin import PLUGIN
from wit_world.imports import effects, files, net, runtime, types

TOOLS: dict[str, Any] = {tool.name: tool for tool in PLUGIN.tools}
ERRORS: dict[type[Exception], Any] = {
    pawl.Invalid: types.Error_Invalid,
    pawl.Refused: types.Error_Denied,
    pawl.Unavailable: types.Error_Unavailable,
    pawl.Failed: types.Error_Failed,
}


def call_import(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Err as error:
        cause = error.value
    raise next(ours for ours, theirs in ERRORS.items() if isinstance(cause, theirs))(cause.value)


def exported(function: Callable[..., Any]) -> Callable[..., Any]:
    def export(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except tuple(ERRORS) as error:
            cause = next(theirs for ours, theirs in ERRORS.items() if isinstance(error, ours))(str(error))
        raise Err(cause)

    return export


def text(value: pawl.Json) -> str | None:
    return None if value is None else json.dumps(value)


def file_path(file: pawl.File) -> types.FilePath:
    return types.FilePath(file.dir, file.path)


def http_request(request: pawl.Http) -> types.HttpRequest:
    query, headers = list(request.query.items()), list(request.headers.items())
    return types.HttpRequest(types.Method[request.method.upper()], request.path, query, headers, text(request.body))


def rpc_request(request: pawl.Rpc) -> types.RpcRequest:
    return types.RpcRequest(request.method, json.dumps(request.params))


def http_response(response: types.HttpResponse) -> pawl.Response:
    return pawl.Response(response.status, dict(response.headers), response.body)


def rpc_result(response: types.RpcResponse) -> pawl.Json:
    if isinstance(response, types.RpcResponse_Failure):
        raise pawl.Failed(f"the backend said no: {response.value}")
    return json.loads(response.value)


def effect(planned: pawl.Http | pawl.Rpc | pawl.FileEffect) -> types.Effect:
    if isinstance(planned, pawl.Http):
        return types.Effect_Http(http_request(planned))
    if isinstance(planned, pawl.Rpc):
        return types.Effect_Rpc(rpc_request(planned))
    if planned.action == "remove":
        return types.Effect_RemoveFile(file_path(planned.file))
    given = planned.contents
    write = types.FileWrite(
        file_path(planned.file),
        types.FileContents_Text(given) if isinstance(given, str) else types.FileContents_Secret(given["$secret"]),
    )
    return types.Effect_CreateFile(write) if planned.action == "create" else types.Effect_ReplaceFile(write)


def route(read: str) -> types.Route:
    method, _, path = read.partition(" ")
    return types.Route_Http(types.HttpRoute(types.Method[method], path)) if path else types.Route_Rpc(method)


def describe(tool: Any) -> types.Tool:
    traits = None
    if isinstance(tool, pawl.WriteTool):
        traits = types.WriteTraits(types.Risk[tool.risk.upper()], tool.reversible, tool.deadline_seconds)
    schema = json.dumps({"type": "object", **tool.schema})
    return types.Tool(tool.name, inspect.cleandoc(tool.__doc__ or ""), schema, None, traits)


class Host:
    def __init__(self, call: types.Call) -> None:
        self.settings = json.loads(call.settings)

    def http(self, request: pawl.Http) -> pawl.Response:
        return http_response(call_import(net.http, http_request(request)))

    def rpc(self, request: pawl.Rpc) -> pawl.Json:
        return rpc_result(call_import(net.rpc, rpc_request(request)))

    def dirs(self) -> list[str]:
        return files.dirs()

    def entries(self, directory: pawl.File) -> Any:
        return call_import(files.entries, file_path(directory))

    def stat(self, file: pawl.File) -> Any:
        return call_import(files.stat, file_path(file))

    def read(self, file: pawl.File) -> Any:
        return call_import(files.read, file_path(file))

    def sleep(self, seconds: float) -> None:
        runtime.sleep(round(seconds * 1000))


class Run:
    def __init__(self, changes: list[types.Change], approved: Iterator[effects.Approved]) -> None:
        self.changes = [
            pawl.Change(
                it.action, it.resource, it.fingerprint, json.loads(it.before or "null"), json.loads(it.after or "null")
            )
            for it in changes
        ]
        self.approved = approved
        self.inverse: types.Inverse | None = None

    def fire(self) -> Any:
        reply = call_import(effects.Approved.fire, next(self.approved))
        if isinstance(reply, types.Reply_Http):
            return http_response(reply.value)
        if isinstance(reply, types.Reply_Rpc):
            return rpc_result(reply.value)
        if isinstance(reply.value, Err):
            raise pawl.Failed(reply.value.value)
        return None

    def undo_with(self, tool: str, arguments: pawl.Json) -> None:
        self.inverse = types.Inverse(tool, json.dumps(arguments))


class WitWorld(wit_world.WitWorld):
    # What `preflight` found. The host runs `dry-run` just after it, in the same instance.
    found: Any = None

    def describe(self) -> types.Manifest:
        schemes: dict[str | None, types.Auth] = {
            None: types.Auth_None_(),
            "bearer": types.Auth_Bearer(),
            "basic": types.Auth_Basic(),
        }
        auth = schemes.get(PLUGIN.auth) or types.Auth_Header(str(PLUGIN.auth))
        tools, reads = [describe(tool) for tool in PLUGIN.tools], [route(read) for read in PLUGIN.routes]
        return types.Manifest(tools, text(PLUGIN.settings_schema), auth, reads)

    @exported
    def query(self, call: types.Call) -> str:
        return json.dumps(TOOLS[call.tool].query(Host(call), json.loads(call.arguments)))

    @exported
    def preflight(self, call: types.Call) -> types.Verdict:
        try:
            WitWorld.found = TOOLS[call.tool].preflight(Host(call), json.loads(call.arguments))
        except pawl.Refused as refusal:
            return types.Verdict_Refuse(str(refusal))
        except pawl.NoOp as no_op:
            return types.Verdict_NoOp(types.NoOp(str(no_op), json.dumps(no_op.output)))
        return types.Verdict_Proceed()

    @exported
    def dry_run(self, call: types.Call) -> types.Plan:
        plan = TOOLS[call.tool].dry_run(Host(call), json.loads(call.arguments), WitWorld.found)
        changes = [
            types.Change(it.resource, it.action, text(it.before), text(it.after), it.fingerprint) for it in plan.changes
        ]
        risk = types.Risk[plan.risk.upper()] if plan.risk else None
        planned = [effect(it) for it in plan.effects]
        return types.Plan(plan.summary, changes, planned, plan.notes, risk, plan.irreversible)

    @exported
    def execute(self, call: types.Call, changes: list[types.Change], approved: list[effects.Approved]) -> types.Outcome:
        run = Run(changes, iter(approved))
        output = TOOLS[call.tool].execute(Host(call), json.loads(call.arguments), run)
        return types.Outcome(json.dumps(output), run.inverse)
