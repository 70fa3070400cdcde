"""Timestamps and beacon rounds as they lie beside a lock, and the seeds that a round decides."""

import hashlib
import itertools
import json
import math
import time
from pathlib import Path
from typing import NamedTuple

from switchback.model.errors import InputError, SwitchbackError
from switchback.model.lock import Lock, SealedSeeds
from switchback.storage.files import json_text, read_text, write_atomically
from switchback.storage.workspace import Workspace

MAX_BYTES = 1_000_000  # of a timestamp, a chain of certificates or a round


class Beacon(NamedTuple):
    """A drand chain, under the names that its /info gives."""

    hash: str
    public_key: str
    genesis_time: int
    period: int

    def due(self, number: int) -> int:
        return self.genesis_time + self.period * (number - 1)


QUICKNET = Beacon(
    "52db9ba70e0cc0f6eaf7803dd07447a1f5477735fd3f661792ba94600c84e971",
    "83cf0f2896adee7eb8b5f01fcad3912212c437e0073e911fb90022d3e760183c8c4b450b6a0a6c3ac6a5776a2d1064510d1fec758c921cc2"
    "2b0e17e63aaf4bcb5ed66304de9cf809bd274ca73bab4af5a6e9c76a4bc09e76eae8991ef5ece45a",
    1692803367,
    3,
)
SCHEME = "bls-unchained-g1-rfc9380"


def future_round(workspace: Workspace, count: int) -> SealedSeeds:
    """The first round that leaves `beacon_delay` seconds in which to seal the lock."""
    config = workspace.config
    beacon = _read_beacon(workspace.root / Path(config.beacon_info).expanduser()) if config.beacon_info else QUICKNET
    number = math.ceil((time.time() + config.beacon_delay - beacon.genesis_time) / beacon.period) + 1
    return SealedSeeds(
        count=count, chain=beacon.hash, public_key=beacon.public_key, round=number, due=beacon.due(number)
    )


def _read_beacon(path: Path) -> Beacon:
    try:
        info = json.loads(read_text(path, MAX_BYTES))
        chain, key = bytes.fromhex(info["hash"]), bytes.fromhex(info["public_key"])
        beacon = Beacon(chain.hex(), key.hex(), int(info["genesis_time"]), int(info["period"]))
        is_checkable = info.get("schemeID", SCHEME) == SCHEME and len(key) == len(QUICKNET.public_key) // 2
        if is_checkable and beacon.period > 0 and 0 < beacon.genesis_time < time.time():
            return beacon
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from None
    except (ValueError, KeyError, TypeError, OverflowError):
        pass
    raise InputError(
        f"{path}: not the /info of a running drand chain of scheme {SCHEME}, with {', '.join(Beacon._fields)}"
    )


def timestamp_path(workspace: Workspace, lock: Lock) -> Path:
    return workspace.path_of(lock).with_suffix(".tsr")


def chain_path(workspace: Workspace, lock: Lock) -> Path:
    """The certificates that the author gave for an authority of their choice."""
    return workspace.path_of(lock).with_suffix(".pem")


def round_path(workspace: Workspace, lock: Lock) -> Path:
    return workspace.registrations / f"{lock.study}.round.json"


def files_of(workspace: Workspace, lock: Lock) -> list[Path]:
    paths = [timestamp_path(workspace, lock), chain_path(workspace, lock)]
    return [path for path in paths + [round_path(workspace, lock)] * bool(lock.sealed_seeds) if path.exists()]


def read_signature(workspace: Workspace, lock: Lock) -> bytes | None:
    """That of the study's round, if it has been fetched. Nothing here says that it is the beacon's."""
    path = round_path(workspace, lock)
    try:
        return bytes.fromhex(json.loads(read_text(path, MAX_BYTES))["signature"]) if path.exists() else None
    except (ValueError, KeyError, TypeError, InputError):
        raise SwitchbackError(f"{path}: damaged; restore it, or delete it so that it is fetched again") from None


def write_signature(workspace: Workspace, lock: Lock, number: int, signature: bytes) -> None:
    write_atomically(round_path(workspace, lock), json_text({"round": number, "signature": signature.hex()}))


def derive_seeds(signature: bytes, digest: str, count: int) -> list[int]:
    """Distinct 31-bit seeds. None is below `count`, so they cannot be taken for the stand-ins."""
    material, seeds = hashlib.sha256(signature).digest() + bytes.fromhex(digest), dict[int, None]()
    for index in itertools.count():
        if len(seeds) == count:
            break
        if (seed := int.from_bytes(hashlib.sha256(material + index.to_bytes(4)).digest()[:4]) >> 1) >= count:
            seeds[seed] = None
    return list(seeds)


def first_to_name_round(locks: list[Lock]) -> Lock | None:
    return next((lock for lock in locks if lock.sealed_seeds), None)


def with_drawn_seeds(workspace: Workspace, locks: list[Lock]) -> list[Lock]:
    """A study's versions, oldest first, with sealed seeds put in if their round has been fetched."""
    first = first_to_name_round(locks)
    if not first or (signature := read_signature(workspace, first)) is None:
        return locks
    return [
        lock.with_seeds(derive_seeds(signature, first.digest, len(lock.seeds))) if lock.awaits_seeds else lock
        for lock in locks
    ]
