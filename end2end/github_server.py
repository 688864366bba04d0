"""A stand-in for the part of GitHub's REST API that pull requests need, for the real `gh` to talk to.

    github_server.py FOLDER BARE_REPOSITORY

It listens on FOLDER/socket, keeps its pull requests in FOLDER/pulls.json, and ends when its input is closed.
FOLDER/remarks.json maps a path, such as "pulls/1/comments", to its reply. While FOLDER/lose exists, the reply to the
next new pull request is lost.
"""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingUnixStreamServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

Json = dict[str, Any]
FOLDER, REMOTE = Path(sys.argv[1]), sys.argv[2]
PULLS: list[Json] = []
LOCK = threading.Lock()


def git(*args: str) -> bool:
    return subprocess.run(["git", "-C", REMOTE, *args], capture_output=True, check=False).returncode == 0


def create(fields: Json) -> tuple[int, Any]:
    if not all(git("rev-parse", "--verify", f"refs/heads/{fields[side]}") for side in ("head", "base")):
        return 422, {"message": "Validation Failed: no such branch"}
    if git("merge-base", "--is-ancestor", fields["head"], fields["base"]):
        return 422, {"message": "Validation Failed: no commits between them"}
    number = len(PULLS) + 1
    PULLS.append({**fields, "number": number, "state": "open", "html_url": f"https://github.example/pull/{number}",
                  "head": {"ref": fields["head"]}, "base": {"ref": fields["base"]}})
    if (FOLDER / "lose").exists():
        (FOLDER / "lose").unlink()
        return 502, {"message": "Bad Gateway"}
    return 201, PULLS[-1]


def answer(method: str, url: str, fields: Json) -> tuple[int, Any]:
    path, query = urlsplit(url).path.split("/", 4)[4], parse_qs(urlsplit(url).query)
    if method == "POST":
        return create(fields)
    if method == "PATCH":
        pull = PULLS[int(path.split("/")[1]) - 1]
        pull.update({key: {"ref": value} if key == "base" else value for key, value in fields.items()})
        return 200, pull
    if path == "pulls":
        return 200, [pull for pull in PULLS if f"pope:{pull['head']['ref']}" == query["head"][0]]
    remarks = json.loads((FOLDER / "remarks.json").read_text())
    return 200, remarks.get(path, {} if path.startswith("commits/") else [])


class Handler(BaseHTTPRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        sent = b""
        while self.command != "GET" and (length := int(self.rfile.readline(), 16)):
            sent += self.rfile.read(length + 2)[:-2]
        fields = json.loads(sent or "{}")
        with LOCK:
            for pull in PULLS:
                if git("merge-base", "--is-ancestor", pull["head"]["ref"], pull["base"]["ref"]):
                    pull["state"] = "closed"
            status, body = answer(self.command, self.path, fields)
            (FOLDER / "next.json").write_text(json.dumps(PULLS))
            (FOLDER / "next.json").replace(FOLDER / "pulls.json")
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_POST = do_PATCH = do_GET


if __name__ == "__main__":
    server = ThreadingUnixStreamServer(str(FOLDER / "socket"), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print("listening", flush=True)
    sys.stdin.read()
