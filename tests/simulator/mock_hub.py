"""Serves the folders in a folder on the loopback address, as the Hugging Face Hub serves models."""

import contextlib
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "c" * 40


@contextlib.contextmanager
def serve(models):
    """Gives its address, and the list of paths that it is asked for. The models belong to the user `hub`."""
    requests = []

    def listing(name):
        files = [path for path in (models / name).rglob("*") if path.is_file()]
        return {str(path.relative_to(models / name)): path.read_bytes() for path in files}

    def answer(path):
        if match := re.fullmatch(r"/hub/([^/]+)/resolve/[^/]+/(.+)", path):
            return listing(match[1]).get(match[2])
        if match := re.fullmatch(r"/api/models/hub/([^/]+)/tree/[^/]+", path):
            tree = [
                {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
                for name, data in listing(match[1]).items()
            ]
            return json.dumps(tree).encode()
        if match := re.fullmatch(r"/api/models/hub/([^/]+)(/revision/[^/]+)?", path):
            siblings = [{"rfilename": name} for name in listing(match[1])]
            return json.dumps({"id": f"hub/{match[1]}", "sha": COMMIT, "siblings": siblings}).encode()
        return None

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)
            body = answer(self.path.partition("?")[0])
            self.send_response(404 if body is None else 200)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("Content-Length", str(len(body or b"")))
            if body is None:
                self.send_header("X-Error-Code", "EntryNotFound")
            else:
                self.send_header("ETag", hashlib.sha1(body).hexdigest())
            self.end_headers()
            return body or b""

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
