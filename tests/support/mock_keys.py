"""Hands out short-lived keys on loopback, as STS, SSO and the metadata services do."""

import json
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import rig


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, text):
        self.send_response(200)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def issue(self, source):
        expiry = int(time.time()) + self.server.lifetime
        self.server.asked_for.append(source)
        self.server.expiries.append(expiry)
        return {
            "AccessKeyId": "id",
            "SecretAccessKey": "secret",
            "SessionToken": str(expiry),
            "Expiration": datetime.fromtimestamp(expiry, UTC).isoformat(),
        }

    def do_PUT(self):
        self.reply("token")

    def do_GET(self):
        if self.path.endswith("/security-credentials/"):
            self.reply("instance")
        elif self.path.startswith("/federation/"):
            keys = {name[0].lower() + name[1:]: value for name, value in self.issue("sso").items()}
            keys["expiration"] = 1000 * int(keys["sessionToken"])
            self.reply(json.dumps({"roleCredentials": keys}))
        else:
            keys = self.issue(self.path.rpartition("/")[2])
            self.reply(json.dumps(keys | {"Version": 1, "Token": keys["SessionToken"]}))

    def do_POST(self):
        form = self.rfile.read(int(self.headers["Content-Length"])).decode()
        action = dict(parse_qsl(form))["Action"]
        keys = self.issue("role" if action == "AssumeRole" else "web identity")
        xml = "".join(f"<{name}>{value}</{name}>" for name, value in keys.items())
        for name in ["Credentials", f"{action}Result", f"{action}Response"]:
            xml = f"<{name}>{xml}</{name}>"
        self.reply(xml)


@contextmanager
def serve():
    """For each set of keys, its `asked_for` has the source, and its `expiries` the end."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.lifetime, server.asked_for, server.expiries = 3600, [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def store(root, flags=("--keys=id:secret", "--timed-tokens")):
    """The URL of a mock of S3, which by default takes those keys until they expire."""
    command = [sys.executable, "-Bm", "rig.mock_store", root, *flags]
    with subprocess.Popen(command, cwd=rig.EXPERIMENTS, stderr=subprocess.PIPE, text=True) as mock:
        try:
            url = f"http://127.0.0.1:{int(mock.stderr.readline())}"
            threading.Thread(target=mock.stderr.read, daemon=True).start()
            yield url
        finally:
            mock.kill()
