"""Servers of keys on the loopback address: nginx, and one that misbehaves on request."""

import contextlib
import hashlib
import http.server
import re
import shutil
import socket
import ssl
import subprocess
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from support import Json, eventually

NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")


def digest(data: bytes) -> str:
    return hashlib.blake2b(data).hexdigest()[:32]


def manifest_of(folder: Path) -> Json:
    """Its CIDs are QmParams and QmVk."""
    return {
        file.name: {
            "cid": "Qm" + file.suffix[1:].title(),
            "digest": digest(file.read_bytes()),
            "sector_size": 2048,
        }
        for file in folder.iterdir()
    }


class Request(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: "Gateway"

    def do_GET(self) -> None:
        self.file = self.server.files[self.path.rpartition("/")[2]]
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        self.span = range(int(asked[1]), int(asked[2]) + 1) if asked else None
        with contextlib.suppress(ConnectionError):
            self.server.behave(self)

    def log_message(self, *_: object) -> None:
        pass

    def is_probe(self) -> bool:
        return self.span == range(1)

    def serve(self, most: int | None = None) -> None:
        """Answers as it should, but hangs up after `most` bytes."""
        span = self.span or range(len(self.file))
        self.send_response(206 if self.span else 200)
        if self.span:
            self.send_header("Content-Range", f"bytes {span.start}-{span[-1]}/{len(self.file)}")
        self.send_header("Content-Length", str(len(span)))
        self.end_headers()
        body = self.file[span.start : span.stop][:most]
        self.close_connection = len(body) < len(span)
        self.server.sent.append(len(body))
        self.wfile.write(body)

    def send_page(self, status: int, kind: str = "text/html") -> None:
        page = b"<html>Try again later</html>"
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)

    def stall(self) -> None:
        self.server.stalled.append(self)
        self.server.closing.wait()
        self.close_connection = True


class Gateway(http.server.ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(
        self,
        files: dict[str, bytes],
        behave: Callable[[Request], None],
        tls: ssl.SSLContext | None = None,
    ) -> None:
        super().__init__(("127.0.0.1", 0), Request)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http://127.0.0.1:{self.server_port}/ipfs/"
        self.files = files
        self.behave = behave
        self.sent: list[int] = []
        self.stalled: list[Request] = []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def handle_error(self, *_: object) -> None:
        """Clients hang up, which is no news."""

    def server_close(self) -> None:
        self.closing.set()
        self.shutdown()
        super().server_close()


def make_certificate(folder: Path) -> None:
    """Leaves cert.pem and key.pem there."""
    make = "req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", *make.split(), *names], cwd=folder, check=True)


@contextlib.contextmanager
def nginx(folder: Path, files: dict[str, bytes], tls: bool = False) -> Iterator[str]:
    """Yields its gateway's URL. It leaves access.log in `folder`, and with TLS cert.pem."""
    (folder / "ipfs").mkdir(parents=True)
    for cid, data in files.items():
        (folder / "ipfs" / cid).write_bytes(data)
    if tls:
        make_certificate(folder)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    temporaries = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
          {"".join(f"{name}_temp_path temporary;" for name in temporaries)}
          log_format brief '$connection $status $body_bytes_sent';
          access_log access.log brief;
          default_type application/octet-stream;
          server {{
            listen 127.0.0.1:{port} {"ssl" if tls else ""};
            {"ssl_certificate cert.pem; ssl_certificate_key key.pem;" if tls else ""}
            {"ssl_protocols TLSv1.3;" if tls else ""}
            root .;
            location /moved/ {{ rewrite ^/moved/(.*) /ipfs/$1 redirect; }}
          }}
        }}""")
    assert NGINX
    with subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            # It writes the file once it is listening.
            eventually(lambda: process.poll() is not None or (folder / "nginx.pid").exists())
            assert process.poll() is None
            yield f"{'https' if tls else 'http'}://127.0.0.1:{port}/ipfs/"
        finally:
            process.terminate()
