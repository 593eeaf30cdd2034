"""Evaluates the cases of the folder above. cmd/pinch/python_library_test.go describes them."""

import ast
import collections
import contextlib
import copy
import datetime
import http.server
import importlib
import inspect
import io
import json
import os
import pathlib
import pickle
import subprocess
import sys
import tempfile
import threading
from unittest import mock


class Unsupported(BaseException):
    pass


def _show(value):
    """Is repr, but the same in every run and every version of Python."""
    if isinstance(value, dict):
        text = "{" + ", ".join(_show(key) + ": " + _show(item) for key, item in value.items()) + "}"
        return text if type(value) is dict else f"{type(value).__name__}({text})"
    if type(value) is set:
        return "set(" + _show(sorted(value, key=repr)) + ")"
    if type(value) is list:
        return "[" + ", ".join(map(_show, value)) + "]"
    if type(value) is tuple:
        return "(" + ", ".join(map(_show, value)) + ("," if len(value) == 1 else "") + ")"
    return repr(value)


def _put(path, content="", mode=0o644):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    pathlib.Path(path).write_bytes(content if isinstance(content, bytes) else content.encode())
    os.chmod(path, mode)
    return path


def _caught(function, *args, **kwargs):
    try:
        function(*args, **kwargs)
    except Exception as error:
        return error
    raise AssertionError("nothing was raised")


class _Echo(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        body = json.dumps([self.command, self.path, self.headers.get("X-Word"), sent]).encode()
        self.send_response(404 if self.path == "/missing" else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *args):
        pass


def _serve():
    """Returns the URL of a server that answers one request, with what it was sent."""
    server = http.server.HTTPServer(("127.0.0.1", 0), _Echo)
    threading.Thread(target=lambda: (server.handle_request(), server.server_close()), daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


_HELPERS = {
    **{module.__name__: module for module in (collections, contextlib, copy, datetime, io, os, pathlib, pickle, subprocess, sys)},
    "OD": collections.OrderedDict,
    "caught": _caught,
    "mock": mock,
    "mode": lambda path: oct(os.stat(path).st_mode & 0o7777),
    "put": _put,
    "read": lambda path: pathlib.Path(path).read_bytes(),
    "serve": _serve,
}


def _evaluate(module, code):
    statements = ast.parse(code)
    last = ast.Expression(statements.body.pop().value)
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ):
        folder = os.path.realpath(folder)
        os.chdir(folder)
        os.umask(0o022)
        scope = {**vars(module), **_HELPERS, "__name__": "case", "__salt__": __salt__, "salt": sys.modules["salt"], "T": folder}
        try:
            exec(compile(statements, "case", "exec"), scope)
            return _show(eval(compile(last, "case", "eval"), scope)).replace(folder, "$T")
        except Unsupported as error:
            return f"unsupported {error}"
        except Exception as error:
            return "raises " + type(error).__name__
        finally:
            os.chdir("/")


def _public_names(module):
    for name, member in vars(module).items():
        if name.startswith("_") or not callable(member) or member.__module__ != module.__name__:
            continue
        yield name
        if inspect.isclass(member):
            yield from (
                key for key, item in vars(member).items() if key[0] != "_" and (inspect.isroutine(item) or isinstance(item, property))
            )


def _report(name, cases):
    try:
        module = importlib.import_module("salt." + name)
    except ImportError as error:
        if error.name != "yaml":
            raise
        return {"lacks": "PyYAML"}
    used = {getattr(node, "id", None) or getattr(node, "attr", None) for code in cases for node in ast.walk(ast.parse(code))}
    return {"results": [_evaluate(module, code) for code in cases], "unused": sorted(set(_public_names(module)) - used)}


def run(path):
    """Reports on each module in a JSON file, which maps its name to the code of its cases."""
    modules = json.loads(pathlib.Path(path).read_bytes().decode())
    # The real one would fail this whole call.
    with mock.patch("pinch_runtime.api.unsupported", side_effect=_refuse):
        return {name: _report(name, cases) for name, cases in modules.items()}


def _refuse(name):
    raise Unsupported(name)
