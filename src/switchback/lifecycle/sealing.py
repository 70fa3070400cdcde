"""Outside evidence: an authority's RFC 3161 timestamp on a lock, and the beacon round that decides sealed seeds."""

import hashlib
import importlib
import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from switchback.model.errors import InputError, SwitchbackError
from switchback.model.lock import Lock, SealedSeeds
from switchback.storage import locks, records, seals
from switchback.storage.files import write_atomically
from switchback.storage.workspace import Workspace

if TYPE_CHECKING:
    from cryptography.x509 import Certificate

AUTHORITY_URL = "https://timestamp.sigstore.dev/api/v1/timestamp"
BEACON_URL = "https://api.drand.sh"
TRUSTED_CHAIN = Path(__file__).with_name("sigstore-timestamps.pem")
TRUSTED_FROM = datetime(2025, 7, 4, tzinfo=UTC)
TIMEOUT = 30  # seconds, for a service to answer
LONGEST_WAIT = 900  # seconds, for a round to fall due
LATENESS = 10  # seconds, for a round that is due to reach the beacon's servers
_SIGNING_TAG = b"BLS_SIG_BLS12381G1_XMD:SHA-256_SSWU_RO_NUL_"
_REFUSALS = {"Mismatch between messages": "it is for another lock", "Nonce mismatch": "it answers another request"}
_INSTALL = "the extra `seal` (pip install rfc3161-client py_arkworks_bls12381)"


class Trust(StrEnum):
    TRUSTED = "trusted"  # checked against the chain and the beacon that come with Switchback
    AUTHORS = "the author's"  # checked, but against a chain or a beacon that the author supplied
    UNSEALED = "not sealed in time"  # an amendment that may have been written once its sealed seeds were known
    UNCHECKED = "not checked"
    INVALID = "invalid"


@dataclass(frozen=True)
class Seal:
    trust: Trust
    sentence: str
    time: datetime | None = None  # by which the lock existed, if its timestamp was checked

    @property
    def is_valid(self) -> bool:
        """Whether a reader can rely on it without trusting the author."""
        return self.trust == Trust.TRUSTED

    @property
    def problem(self) -> str | None:
        return self.sentence if self.trust == Trust.INVALID else None


class Timestamp(NamedTuple):
    stated: datetime
    time: datetime  # the latest that the authority's accuracy allows
    is_authors: bool  # only the author's certificates vouch for it


def require_libraries() -> None:
    if not _has_libraries():
        raise InputError(f"sealing needs {_INSTALL}")


def _has_libraries() -> bool:
    try:
        return all(map(importlib.import_module, ("rfc3161_client", "py_arkworks_bls12381")))
    except ImportError:
        return False


def _read(path: Path) -> bytes:
    if not path.is_file() or path.stat().st_size > seals.MAX_BYTES:
        raise ValueError(f"{path} is not a file of at most {seals.MAX_BYTES:,} bytes")
    return path.read_bytes()


def _certificates(path: Path) -> list["Certificate"]:
    from cryptography import x509

    content = _read(path)
    try:
        return list(dict.fromkeys(x509.load_pem_x509_certificates(content)))
    except (ValueError, x509.InvalidVersion):
        raise ValueError(f"{path} holds no certificates in PEM format") from None


def _parts(der: bytes) -> list[bytes]:
    """The values inside a constructed DER value."""

    def span(at: int) -> tuple[int, int]:
        start = at + 2 + max(der[at + 1] - 0x80, 0)
        return start, start + (int.from_bytes(der[at + 2 : start]) if der[at + 1] > 0x80 else der[at + 1])

    (at, end), parts = span(0), []
    while at < end:
        parts.append(der[at : (at := span(at)[1])])
    return parts


def _with_sorted_certificates(token: bytes) -> bytes:
    """OpenSSL lists them signer first, but the library wants DER's order. The signature does not cover the list."""
    with suppress(IndexError):
        signed_data = _parts(_parts(_parts(token)[1])[1])[0]
        listed = _parts(_parts(signed_data)[3])
        return token.replace(b"".join(listed), b"".join(sorted(listed)))
    return token


def verify_timestamp(token: bytes, message: bytes, own: list["Certificate"], nonce: int | None = None) -> Timestamp:
    """Against the trusted chain, or else the author's. Raises ValueError with the cause."""
    from cryptography.x509 import InvalidVersion
    from rfc3161_client import VerificationError, VerifierBuilder, decode_timestamp_response

    try:
        response = decode_timestamp_response(_with_sorted_certificates(token))
        info, signers = response.tst_info, {signer.serial_number for signer in response.signed_data.signer_infos}
        stated, accuracy = info.gen_time, info.accuracy
    except ValueError:
        raise ValueError("it is not a granted RFC 3161 timestamp") from None
    # The stated time is cut to whole seconds, and may be off by its accuracy.
    slack = (accuracy.seconds or 0) + bool(accuracy.millis or accuracy.micros) if accuracy else 0
    cause = "it is older than the trusted chain"
    for chain in filter(None, (_certificates(TRUSTED_CHAIN) if stated >= TRUSTED_FROM else [], own)):
        signer = next((each for each in chain if each.serial_number in signers), None)
        try:
            VerifierBuilder(tsa_certificate=signer, roots=chain, nonce=nonce).build().verify_message(response, message)
            return Timestamp(stated, stated + timedelta(seconds=slack + 1), chain is own)
        except (VerificationError, InvalidVersion, ValueError, OverflowError) as error:
            cause = _REFUSALS.get(str(error), "its signature does not lead to a known chain of certificates")
        if cause in _REFUSALS.values():
            break
    raise ValueError(cause)


def is_signed(public_key: str, number: int, signature: bytes) -> bool:
    """Whether this is the beacon's signature on a round. Only one spelling counts, or each would give other seeds."""
    from py_arkworks_bls12381 import GT, G1Point, G2Point

    try:
        point, key = G1Point.from_compressed_bytes(signature), G2Point.from_compressed_bytes(bytes.fromhex(public_key))
        message = G1Point.hash_to_curve(hashlib.sha256(number.to_bytes(8)).digest(), _SIGNING_TAG)
    except (ValueError, OverflowError):
        return False
    is_canonical = point.to_compressed_bytes() == signature and key != G2Point.identity()
    return is_canonical and GT.pairing_check([point, -message], [G2Point(), key])


def _is_quicknet(seeds: SealedSeeds) -> bool:
    return (seeds.chain, seeds.public_key) == (seals.QUICKNET.hash, seals.QUICKNET.public_key)


def _due(seeds: SealedSeeds) -> datetime:
    """By quicknet's own schedule if that is the beacon, whatever the lock says."""
    return datetime.fromtimestamp(seals.QUICKNET.due(seeds.round) if _is_quicknet(seeds) else seeds.due, UTC)


def _when(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"


# Checking, which is offline


def check(workspace: Workspace, lock: Lock) -> Seal | None:
    """None if the lock has neither a timestamp nor sealed seeds."""
    if not (lock.sealed_seeds or seals.timestamp_path(workspace, lock).exists()):
        return None
    if not _has_libraries():
        return Seal(Trust.UNCHECKED, f"Its seal was not checked, which needs {_INSTALL}.")
    try:
        stamp = _stored(workspace, lock)
        trust = Trust.AUTHORS if stamp and stamp.is_authors else Trust.TRUSTED
        sentences = [_on_timestamp(workspace, lock, stamp)] if stamp else []
        if lock.sealed_seeds:
            trust, sentence = _on_seeds(workspace, lock, stamp)
            sentences.append(sentence)
    except (ValueError, OverflowError, OSError, SwitchbackError) as error:
        return Seal(Trust.INVALID, f"Its seal is invalid: {error}.")
    return Seal(trust, " ".join(sentences), stamp.time if stamp else None)


def _stored(workspace: Workspace, lock: Lock) -> Timestamp | None:
    path, chain = seals.timestamp_path(workspace, lock), seals.chain_path(workspace, lock)
    if not path.exists():
        return None
    try:
        return verify_timestamp(_read(path), lock.digest.encode(), _certificates(chain) if chain.exists() else [])
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from None


def _on_timestamp(workspace: Workspace, lock: Lock, stamp: Timestamp) -> str:
    text = f"Sigstore's timestamp shows that the lock existed by {_when(stamp.time)}."
    if stamp.is_authors:
        text = (
            f"A timestamp says that the lock existed by {_when(stamp.time)}, but that is evidence only if you trust "
            f"every certificate in {seals.chain_path(workspace, lock).name}, which the author supplied."
        )
    with suppress(SwitchbackError, ValueError, TypeError):  # there is no record, or `verify` reports its damage
        recorded_at = records.read_unchecked(lock, workspace.record_folder(lock)).provenance.recorded_at
        if datetime.fromisoformat(recorded_at) < stamp.stated:
            text += " That is after the record was made, so it shows nothing about their order."
    return text


def _first_round(workspace: Workspace, lock: Lock) -> tuple[Lock, SealedSeeds, Timestamp]:
    """The version that named the round, and its timestamp. Raises ValueError unless that precedes the round."""
    first = seals.first_to_name_round(locks.load_all(workspace, lock.study)) or lock
    seeds, own = first.sealed_seeds, lock.sealed_seeds
    if not (seeds and own) or seeds != own.revised(count=seeds.count):
        raise ValueError("an amendment names another round than the study first did")
    if not (stamp := _stored(workspace, first)):
        raise ValueError(f"its seeds rest on {seals.timestamp_path(workspace, first).name}, which is missing")
    _require_earlier(stamp, seeds)
    return first, seeds, stamp


def _require_earlier(stamp: Timestamp, seeds: SealedSeeds) -> None:
    if stamp.time > _due(seeds):
        raise ValueError(
            f"the timestamp, {_when(stamp.time)}, does not precede round {seeds.round}, due at {_when(_due(seeds))}"
        )


def _on_seeds(workspace: Workspace, lock: Lock, own: Timestamp | None) -> tuple[Trust, str]:
    first, seeds, stamp = _first_round(workspace, lock)
    signature, name = seals.read_signature(workspace, first), seals.round_path(workspace, first).name
    if signature is None and records.exists(workspace, lock):
        raise ValueError(f"its seeds rest on {name}, which is missing")
    if signature is not None and not is_signed(seeds.public_key, seeds.round, signature):
        raise ValueError(f"{name} is not the beacon's round {seeds.round}")
    beacon = "drand's quicknet" if _is_quicknet(seeds) else "a beacon that the author supplied"
    text = f"Its seeds {'come' if signature else 'will come'} from round {seeds.round} of {beacon}, "
    text += f"due at {_when(_due(seeds))}"
    if not own or own.time > _due(seeds):
        return Trust.UNSEALED, f"{text}, but this amendment may have been written once they were known."
    if own.is_authors or stamp.is_authors or not _is_quicknet(seeds):
        return Trust.AUTHORS, f"{text}. That they were unknown until then rests on what the author supplied."
    return Trust.TRUSTED, f"{text}, so they could not have been tried or picked before the lock was fixed."


# Asking a service, which happens only on the user's word


def _ask(url: str, what: str, query: bytes | None = None) -> bytes:
    import http.client
    import urllib.request

    if not url.startswith(("http://", "https://")):
        raise InputError(f"the address of {what} must start with https:// or http://, which '{url}' does not")
    headers = {"User-Agent": "switchback"} | ({"Content-Type": "application/timestamp-query"} if query else {})
    try:
        with urllib.request.urlopen(urllib.request.Request(url, query, headers), timeout=TIMEOUT) as answer:
            return bytes(answer.read(seals.MAX_BYTES))
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = error.reason if type(error) is urllib.error.URLError else error
        raise SwitchbackError(f"{what} at {url} did not answer: {cause}. Nothing was changed; try again") from None


def _stamped(workspace: Workspace, lock: Lock, *, names_round: bool) -> dict[Path, bytes]:
    """The files of a new seal, once it has been checked. The authority is sent a hash of the digest, and a nonce."""
    require_libraries()
    from cryptography.hazmat.primitives.serialization import Encoding
    from rfc3161_client import HashAlgorithm, TimestampRequestBuilder

    config, message = workspace.config, lock.digest.encode()
    try:
        own = (
            _certificates(workspace.root / Path(config.timestamp_chain).expanduser()) if config.timestamp_chain else []
        )
    except ValueError as error:
        raise InputError(f"timestamp_chain: {error}") from None
    url, request = config.timestamp_url or AUTHORITY_URL, TimestampRequestBuilder(message, HashAlgorithm.SHA256).build()
    token, advice = _ask(url, "the timestamp authority", request.as_bytes()), "check timestamp_url and timestamp_chain"
    try:
        stamp = verify_timestamp(token, message, own, request.nonce)
        if names_round and lock.sealed_seeds:
            advice = "check this machine's clock, or raise beacon_delay,"
            _require_earlier(stamp, lock.sealed_seeds)
    except ValueError as error:
        raise SwitchbackError(
            f"the answer of {url} is of no use: {error}. Nothing was changed; {advice} in config/config.yaml"
        ) from None
    chain = b"".join(each.public_bytes(Encoding.PEM) for each in own)  # and never a key that lay in the same file
    files = {seals.chain_path(workspace, lock): chain} if stamp.is_authors else {}
    return files | {seals.timestamp_path(workspace, lock): token}


def _names_round(workspace: Workspace, lock: Lock) -> bool:
    earlier = locks.load_all(workspace, lock.study)[: lock.version]
    return bool(lock.sealed_seeds) and not seals.first_to_name_round(earlier)


def write_lock(workspace: Workspace, draft: Lock, *, seal: bool) -> Lock:
    """The timestamp is fetched first, so that a failure leaves a draft, and no lock whose round passes unsealed."""
    names_round = _names_round(workspace, draft)
    if names_round and not seal:
        raise InputError(
            f"{draft.study} has sealed seeds, which need a timestamp from before their round; add --seal, which sends "
            "a hash of the lock to a timestamp authority"
        )
    files = _stamped(workspace, draft.with_digest(), names_round=names_round) if seal else {}
    lock = locks.write(workspace, draft)
    for path, content in files.items():
        write_atomically(path, content)
    return lock


def seal(workspace: Workspace, lock: Lock, on_wait: Callable[[str], object] | None = None) -> Seal:
    """Timestamp a lock, and draw any sealed seeds. A timestamp is kept, since a later one would prove less."""
    require_libraries()
    if not seals.timestamp_path(workspace, lock).exists():
        for path, content in _stamped(workspace, lock, names_round=_names_round(workspace, lock)).items():
            write_atomically(path, content)
    found = check(workspace, draw_seeds(workspace, lock, on_wait))
    if not found or found.problem:
        raise SwitchbackError(f"{lock.study}: {found and found.problem} Restore it from version control.")
    return found


def draw_seeds(workspace: Workspace, lock: Lock, on_wait: Callable[[str], object] | None = None) -> Lock:
    """The lock with its sealed seeds, whose round is waited for, fetched and checked if it is not yet here."""
    if not lock.awaits_seeds:
        return lock
    require_libraries()
    try:
        first, seeds, _ = _first_round(workspace, lock)
    except ValueError as error:
        raise SwitchbackError(f"{lock.study}: {error}; restore its seal, or amend it to seeds of your own") from None
    if not (address := workspace.config.beacon_url or (_is_quicknet(seeds) and BEACON_URL)):
        raise InputError(f"{lock.study} names a beacon other than quicknet; give its beacon_url in config/config.yaml")
    due = _due(seeds)
    if (wait := due.timestamp() - time.time()) > LONGEST_WAIT:
        raise SwitchbackError(f"{lock.study}: its seeds are not decided until {_when(due)}; run it after that")
    if wait > 0 and on_wait:
        on_wait(f"Waiting {wait:.0f} s for round {seeds.round} of the beacon, which decides the seeds.")
    time.sleep(max(wait, 0))
    signature = _fetch_round(f"{address.rstrip('/')}/{seeds.chain}/public/{seeds.round}", seeds)
    seals.write_signature(workspace, first, seeds.round, signature)
    return locks.load_all(workspace, lock.study)[lock.version]


def _fetch_round(url: str, seeds: SealedSeeds) -> bytes:
    while True:
        try:
            answer = _ask(url, "the beacon")
            break
        except SwitchbackError:
            if time.time() > _due(seeds).timestamp() + LATENESS:
                raise
            time.sleep(1)
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        if is_signed(seeds.public_key, seeds.round, signature := bytes.fromhex(json.loads(answer)["signature"])):
            return signature
    raise SwitchbackError(f"{url} did not give the beacon's signature on round {seeds.round}. Nothing was changed")
