"""A timestamp authority and a drand beacon of our own, on loopback."""

import hashlib
import json
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from py_arkworks_bls12381 import G1Point, G2Point, Scalar

OPENSSL_CONFIG = """\
[tsa]
default_tsa = own
[own]
serial = serial
signer_cert = signer.pem
certs = root.pem
signer_key = signer.key
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha256
ess_cert_id_alg = sha256
"""


class Authority:
    """`openssl ts`, which shares no code with the library that checks its answers."""

    def __init__(self, folder, name="Test"):
        self.folder, self.chain = folder, folder / "chain.pem"
        (folder / "openssl.cnf").write_text(OPENSSL_CONFIG)
        (folder / "serial").write_text("01\n")
        new = "req -config openssl.cnf -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        self.openssl(f"{new} -keyout root.key -out root.pem -subj /CN={name}-root -addext basicConstraints=CA:TRUE")
        self.openssl(
            f"{new} -keyout signer.key -out signer.pem -subj /CN={name} -CA root.pem -CAkey root.key "
            "-addext extendedKeyUsage=critical,timeStamping"
        )
        self.chain.write_text((folder / "signer.pem").read_text() + (folder / "root.pem").read_text())

    def openssl(self, arguments):
        return subprocess.run(["openssl", *arguments.split()], cwd=self.folder, capture_output=True, check=True).stdout

    def answer(self, query):
        (self.folder / "query.tsq").write_bytes(query)
        return self.openssl("ts -reply -config openssl.cnf -queryfile query.tsq")


class Beacon:
    """It signs as quicknet does, with a key of its own, and keeps a round to itself until `clock` says it is due."""

    def __init__(self, secret=20_240_229):
        self.secret, self.clock = Scalar(secret), time.time
        key = (G2Point() * self.secret).to_compressed_bytes()
        self.info = {
            "hash": hashlib.sha256(key).hexdigest(),
            "public_key": key.hex(),
            "genesis_time": 1_700_000_000,
            "period": 1,
            "schemeID": "bls-unchained-g1-rfc9380",
        }

    def signature(self, number):
        message, tag = (
            hashlib.sha256(number.to_bytes(8, "big")).digest(),
            b"BLS_SIG_BLS12381G1_XMD:SHA-256_SSWU_RO_NUL_",
        )
        return (G1Point.hash_to_curve(message, tag) * self.secret).to_compressed_bytes()

    def answer(self, path):
        _, chain, _, number = path.split("/")
        if chain != self.info["hash"] or self.clock() < self.info["genesis_time"] + int(number) - 1:
            return 425
        return json.dumps({"round": int(number), "signature": self.signature(int(number)).hex()}).encode()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(self.path, self.server.on_get)

    def do_POST(self):
        self._send(self.rfile.read(int(self.headers["Content-Length"])), self.server.on_post)

    def _send(self, request, answer):
        self.server.requests.append(request)
        body = answer(request)
        self.send_response(body if isinstance(body, int) else 200)
        self.end_headers()
        self.wfile.write(b"" if isinstance(body, int) else body)

    def log_message(self, *_):
        pass


@contextmanager
def serving(authority, beacon):
    """A server with `url`, the `requests` that it got, and `on_get` and `on_post`, which give a body or a status."""
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}", []
        server.on_get, server.on_post = beacon.answer, authority.answer
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
