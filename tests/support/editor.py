"""A small editor that talks to the real server process, message by message.

It sends plain JSON, so a test can also send what no well-behaved client would.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager

PATIENCE_SECONDS = int(os.environ.get("ONNX_LSP_TEST_PATIENCE", "120"))
_LANGUAGES = {"py": "python", "mjs": "javascript", "pbtxt": "plaintext"}
CAPABILITIES = {
    "workspace": {
        "configuration": True,
        "workspaceFolders": True,
        "didChangeWatchedFiles": {"dynamicRegistration": True},
    },
    "textDocument": {
        "codeAction": {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": ["quickfix"]}}},
        "completion": {"completionItem": {"snippetSupport": True, "documentationFormat": ["markdown"]}},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
        "hover": {"contentFormat": ["markdown"]},
        "signatureHelp": {
            "signatureInformation": {
                "documentationFormat": ["markdown"],
                "parameterInformation": {"labelOffsetSupport": True},
            }
        },
    },
    "notebookDocument": {"synchronization": {}},
    "window": {"workDoneProgress": True},
}


class Refused(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.code = error["code"]


class Editor:
    def __init__(self, command=(sys.executable, "-m", "lsp_server")):
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            [*command, "serve", "--stdio"], stdin=pipe, stdout=pipe, stderr=self.log
        )
        self.settings = {}
        """None leaves the server's questions about them unanswered."""
        self.choose = lambda actions: None
        self.apply_edit = lambda edit: True
        self.diagnostics = {}
        self.notifications = []
        self.replies = {}
        self.texts = {}
        self.encoding = "utf-16"
        self._ids = itertools.count(1)
        self._arrival = threading.Condition()
        self._writing = threading.RLock()
        self._is_holding_back = False
        self._has_ended = False
        threading.Thread(target=self._read, daemon=True).start()

    def start(self, *folders, options=None, **capabilities):
        result = self.request(
            "initialize",
            processId=os.getpid(),
            rootUri=None,
            capabilities=CAPABILITIES | capabilities,
            initializationOptions=options,
            workspaceFolders=[{"uri": folder.as_uri(), "name": folder.name} for folder in folders],
        )
        self.encoding = result["capabilities"]["positionEncoding"]
        self.notify("initialized")
        return result["capabilities"]

    def close(self):
        """Ends the server and returns its log."""
        self.process.kill()
        self.process.wait()
        self.log.seek(0)
        return self.log.read().decode()

    def send_bytes(self, body):
        with self._writing:
            self.process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
            if not self._is_holding_back:
                self.process.stdin.flush()

    @contextmanager
    def at_once(self):
        """Sends a few short messages in one write, so that a slow test cannot leave a pause between them."""
        with self._writing:
            self._is_holding_back = True
            yield
            self._is_holding_back = False
            self.process.stdin.flush()

    def send(self, **message):
        self.send_bytes(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def notify(self, method, **params):
        self.send(method=method, params=params or (None if method == "exit" else {}))

    def ask(self, method, **params):
        """Sends a request and returns its id, for `reply`."""
        self.send(id=(request_id := next(self._ids)), method=method, params=params or None)
        return request_id

    def reply(self, request_id):
        self.wait_until(lambda: request_id in self.replies)
        reply = self.replies.pop(request_id)
        if "error" in reply:
            raise Refused(reply["error"])
        return reply["result"]

    def request(self, method, **params):
        return self.reply(self.ask(method, **params))

    def command(self, name, *arguments):
        return self.request("workspace/executeCommand", command=name, arguments=list(arguments))

    def wait_until(self, condition):
        with self._arrival:
            self._arrival.wait_for(lambda: self._has_ended or condition(), PATIENCE_SECONDS)
            assert condition(), f"It did not happen. The diagnostics are {self.diagnostics}"

    def expect(self, file, *rules):
        """Waits until a file, or a URI, has exactly these rules' diagnostics, and returns them."""
        uri = uri_of(file)
        self.wait_until(
            lambda: (
                uri in self.diagnostics and sorted(d["code"] for d in self.diagnostics[uri]) == sorted(rules)
            )
        )
        return self.diagnostics[uri]

    def sent(self, method):
        return [message.get("params") for message in self.notifications if message["method"] == method]

    def open(self, file, text=None):
        uri = uri_of(file)
        self.texts[uri] = file.read_bytes().decode() if text is None else text
        language = _LANGUAGES.get(uri.rpartition(".")[2], "onnx-text")
        item = {"uri": uri, "languageId": language, "version": 0, "text": self.texts[uri]}
        self.notify("textDocument/didOpen", textDocument=item)

    def replace(self, file, old, new):
        """Types `new` over the first `old`, and returns the document's new version."""
        uri, version = uri_of(file), next(self._ids)
        change = {"range": self.range_of(file, old), "text": new}
        self.texts[uri] = self.texts[uri].replace(old, new, 1)
        self.notify(
            "textDocument/didChange", textDocument={"uri": uri, "version": version}, contentChanges=[change]
        )
        return version

    def shut(self, file):
        self.notify("textDocument/didClose", textDocument={"uri": uri_of(file)})

    def touched(self, *paths):
        changes = [{"uri": path.as_uri(), "type": 2 if path.exists() else 3} for path in paths]
        self.notify("workspace/didChangeWatchedFiles", changes=changes)

    def range_of(self, file, part):
        text = self.texts[uri_of(file)]
        start = text.index(part)
        return {"start": self._position(text[:start]), "end": self._position(text[: start + len(part)])}

    def at(self, file, part):
        """The parameters of a request with the cursor at the start of `part`."""
        return {"textDocument": {"uri": uri_of(file)}, "position": self.range_of(file, part)["start"]}

    def hover(self, file, part):
        found = self.request("textDocument/hover", **self.at(file, part))
        return found and found["contents"]["value"]

    def actions(self, file, where):
        document = {"uri": uri_of(file)}
        return self.request(
            "textDocument/codeAction", textDocument=document, range=where, context={"diagnostics": []}
        )

    def _position(self, before):
        line = before.rpartition("\n")[2]
        units = len(line.encode()) if self.encoding == "utf-8" else len(line.encode("utf-16-le")) // 2
        return {"line": before.count("\n"), "character": units}

    def _read(self):
        while header := self.process.stdout.readline():
            while self.process.stdout.readline().strip():
                pass
            message = json.loads(self.process.stdout.read(int(header.split(b":")[1])))
            with self._arrival:
                self._receive(message)
                self._arrival.notify_all()
        with self._arrival:
            self._has_ended = True
            self._arrival.notify_all()

    def _receive(self, message):
        method, params = message.get("method"), message.get("params")
        if method is None:
            self.replies[message["id"]] = message
            return
        self.notifications.append(message)
        if method == "textDocument/publishDiagnostics":
            self.diagnostics[params["uri"]] = params["diagnostics"]
        elif "id" in message and not (method == "workspace/configuration" and self.settings is None):
            result = None
            if method == "workspace/configuration":
                result = [self.settings for _ in params["items"]]
            elif method == "workspace/applyEdit":
                result = {"applied": self.apply_edit(params["edit"])}
            elif method == "window/showMessageRequest":
                result = self.choose(params["actions"])
            # The pipe may be full of the test's own messages, and this thread must go on reading.
            threading.Thread(
                target=self.send, kwargs={"id": message["id"], "result": result}, daemon=True
            ).start()


def uri_of(file):
    return file if isinstance(file, str) else file.as_uri()
