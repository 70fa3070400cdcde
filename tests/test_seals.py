"""Seals, against an authority and a beacon on loopback, and against real tokens and rounds. No test goes online."""

import hashlib
import json
import random
import shutil
import socket
import sys
import time
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from cryptography import x509
from rfc3161_client import HashAlgorithm, TimestampRequestBuilder
from services import Authority, Beacon, serving

from switchback.audit import auditing
from switchback.lifecycle import amending, freezing, sealing, verification
from switchback.lifecycle.sealing import Trust
from switchback.model.errors import InputError, SwitchbackError
from switchback.storage import locks, seals

PLAIN = """\
title: A sealed study
seen: Nothing.
experiment: {function: "train.py:run", metric: loss}
seeds: [1, 2, 3]
cells: {lr: [1, 2]}
anchor: {lr: 1}
claims: {H1: {says: It loses., cells: lr == 2, holds: all(delta > 0)}}
"""
SEALED = PLAIN.replace("[1, 2, 3]", "{sealed: 3}")


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def beacon():
    return Beacon()


@pytest.fixture(autouse=True)
def server(authority, beacon, monkeypatch):
    """It stands in for the default addresses too. Waiting moves the clock on, for sealing and the beacon alike."""
    slept = []
    clock = SimpleNamespace(time=lambda: time.time() + sum(slept), sleep=slept.append)
    with serving(authority, beacon) as server:
        for name, value in (("AUTHORITY_URL", server.url), ("BEACON_URL", server.url), ("time", clock)):
            monkeypatch.setattr(sealing, name, value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        beacon.clock = clock.time
        yield server


@pytest.fixture
def configure(project, server, authority, beacon):
    def write(**changes):
        own = {"timestamp_chain": str(authority.chain), "beacon_info": "beacon.json"}
        config = own | {"timestamp_url": server.url, "beacon_url": server.url} | changes
        project.write("config/config.yaml", json.dumps(config))

    project.write("beacon.json", json.dumps(beacon.info))
    project.write("train.py", "def run(settings, seed):\n    return settings['lr']\n")
    write()
    return write


@pytest.fixture
def as_if_shipped(configure, monkeypatch, authority, beacon):
    """Our own services take the place of those that Switchback trusts."""
    monkeypatch.setattr(sealing, "TRUSTED_CHAIN", authority.chain)
    monkeypatch.setattr(seals, "QUICKNET", seals.Beacon(*(beacon.info[name] for name in seals.Beacon._fields)))
    configure(timestamp_url=None, timestamp_chain=None, beacon_url=None, beacon_info=None)


def sealed(project, text=PLAIN, study="s"):
    project.register(study, text)
    return freezing.freeze(project.workspace, study, seal=True)


def drawn(project):
    return sealing.draw_seeds(project.workspace, project.lock("s"))


def status(project, study="s"):
    return sealing.check(project.workspace, project.lock(study))


def files(project):
    return {path.name: path.read_bytes() for path in project.workspace.registrations.iterdir()}


def certificates(path):
    return x509.load_pem_x509_certificates(path.read_bytes())


def test_a_real_token_of_sigstores_verifies_against_the_shipped_chain_alone(shared_data):
    token, message = ((shared_data / f"timestamps/sigstore-prod.{end}").read_bytes() for end in ("tsr", "msg"))
    stamp = sealing.verify_timestamp(token, message, [])
    assert (stamp.stated, stamp.is_authors) == (datetime(2025, 12, 18, 17, 4, 39, tzinfo=UTC), False)
    assert (stamp.time - stamp.stated).seconds == 2  # its accuracy of a second, and the fraction that is cut off
    assert certificates(sealing.TRUSTED_CHAIN) == certificates(shared_data / "timestamps/sigstore-prod-chain.pem")
    backdated = token.replace(b"20251218", b"20251118")
    for other_token, other_message in ((token, message + b"!"), (backdated, message), (token[:-1] + b"\0", message)):
        with pytest.raises(ValueError, match=r"another lock|its signature"):
            sealing.verify_timestamp(other_token, other_message, [])


def test_a_real_token_of_another_authority_needs_its_chain_and_outlives_its_certificate(shared_data):
    token = (shared_data / "timestamps/identrust.tsr").read_bytes()
    chain = certificates(shared_data / "timestamps/identrust-chain.pem")
    stamp = sealing.verify_timestamp(token, b"hello", chain)
    assert (stamp.stated, stamp.is_authors) == (datetime(2025, 3, 11, 8, 52, 8, tzinfo=UTC), True)
    with pytest.raises(ValueError, match="chain"):
        sealing.verify_timestamp(token, b"hello", [])


def test_real_rounds_verify_under_the_shipped_key_and_in_one_spelling_only(shared_data):
    real, key = json.loads((shared_data / "drand-quicknet.json").read_text()), seals.QUICKNET.public_key
    assert (seals.QUICKNET.hash, key, seals.QUICKNET.due(123)) == (real["chain"], real["public_key"], 1692803733)
    for number, text in real["rounds"].items():
        number, signature = int(number), bytes.fromhex(text)
        assert sealing.is_signed(key, number, signature)
        assert not sealing.is_signed(key, number + 1, signature)
        flags = (bytes([signature[0] ^ bit]) + signature[1:] for bit in (0x20, 0x40, 0x80))
        assert not any(sealing.is_signed(key, number, other) for other in (*flags, signature + b"\0", b""))


@pytest.mark.usefixtures("configure")
def test_only_a_hash_is_sent_and_only_on_request_and_openssl_accepts_the_token(project, server, authority):
    lock = project.freeze("s", PLAIN)
    project.record("s", lambda settings, seed: settings["lr"])
    verification.verify(project.workspace, "s")
    assert (status(project), server.requests) == (None, [])
    start = time.time()
    seal = sealing.seal(project.workspace, lock)
    assert start <= seal.time.timestamp() <= time.time() + 1
    (query,) = server.requests
    assert hashlib.sha256(lock.digest.encode()).digest() in query
    assert len(query) < 80
    shutil.copy(project.root / "registrations/s.lock.tsr", authority.folder)
    (authority.folder / "digest").write_text(lock.digest)
    assert b"OK" in authority.openssl("ts -verify -config openssl.cnf -in s.lock.tsr -data digest -CAfile chain.pem")
    assert (sealing.seal(project.workspace, lock), server.requests) == (seal, [query])  # the earlier one is kept


@pytest.mark.filterwarnings("ignore::UserWarning")  # of the damaged certificates
def test_no_damaged_token_gives_another_time_or_a_traceback(authority):
    query = TimestampRequestBuilder(b"digest", HashAlgorithm.SHA256).build()
    token, chain, chance = authority.answer(query.as_bytes()), certificates(authority.chain), random.Random(0)
    sound, refused = sealing.verify_timestamp(token, b"digest", chain), 0
    for place in range(0, len(token), 3):
        damaged = token[:place] + bytes([token[place] ^ chance.randrange(1, 256)]) + token[place + 1 :]
        try:
            assert sealing.verify_timestamp(damaged, b"digest", chain) == sound  # not every byte is signed
        except ValueError:
            refused += 1
    assert refused > len(token) / 6


def test_an_authors_chain_is_never_trusted_even_under_sigstores_name(project, configure, server, tmp_path):
    namesake = Authority(tmp_path, "sigstore-tsa")
    server.on_post = namesake.answer
    project.write(
        "mine.pem", namesake.chain.read_text() + sealing.TRUSTED_CHAIN.read_text() + (tmp_path / "root.key").read_text()
    )
    configure(timestamp_chain="mine.pem")
    sealed(project)
    seal = status(project)
    assert (seal.trust, seal.is_valid, seal.problem) == (Trust.AUTHORS, False, None)
    assert len(certificates(project.root / "registrations/s.lock.pem")) == 4
    assert "PRIVATE KEY" not in project.read("registrations/s.lock.pem")


@pytest.mark.usefixtures("as_if_shipped")
def test_a_seal_after_the_record_is_valid_but_says_so(project):
    sealed(project)
    project.record("s", lambda settings, seed: settings["lr"])
    assert (status(project).is_valid, "s.lock.pem" in files(project)) == (True, False)
    assert "after the record" not in status(project).sentence
    project.edit("results/s/provenance.json", project.load("s").provenance.recorded_at, "2020-01-01T00:00:00+00:00")
    assert "after the record" in status(project).sentence


@pytest.mark.usefixtures("configure")
@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("s.lock.tsr", lambda kept: kept["other.lock.tsr"]),
        ("s.lock.tsr", lambda kept: kept["s.lock.tsr"][:-3] + b"abc"),
        ("s.lock.tsr", lambda kept: kept["s.lock.tsr"][:200]),
        ("s.lock.tsr", lambda kept: b""),
        ("s.lock.pem", lambda kept: b"no certificates"),
        ("s.lock.pem", lambda kept: sealing.TRUSTED_CHAIN.read_bytes()),
    ],
)
def test_a_seal_that_does_not_hold_fails_verify(project, name, change):
    sealed(project), sealed(project, study="other")
    assert verification.verify(project.workspace, "s").problems == []
    project.write(f"registrations/{name}", change(files(project)))
    assert (status(project).trust, status(project).time) == (Trust.INVALID, None)
    assert any(status(project).problem in problem for problem in verification.verify(project.workspace, "s").problems)


@pytest.mark.usefixtures("as_if_shipped")
@pytest.mark.parametrize("library", ["rfc3161_client", "py_arkworks_bls12381"])
def test_without_the_libraries_a_seal_is_unchecked_and_none_is_made(project, monkeypatch, library):
    sealed(project, SEALED)
    monkeypatch.setitem(sys.modules, library, None)
    assert (status(project).trust, status(project).is_valid, status(project).time) == (Trust.UNCHECKED, False, None)
    for attempt in (lambda: drawn(project), lambda: sealed(project, study="other")):
        with pytest.raises(InputError, match="pip install rfc3161-client"):
            attempt()
    assert locks.load_all(project.workspace, "other") == []


@pytest.mark.parametrize("fault", ["closed", "busy", "a page", "refused", "replayed", "unknown chain", "late", "file"])
def test_a_failure_to_seal_leaves_a_draft_that_can_be_sealed_later(project, configure, server, authority, fault):
    with socket.socket() as closed:  # ours, and not listening
        closed.bind(("127.0.0.1", 0))
        changes = {
            "closed": {"timestamp_url": f"http://127.0.0.1:{closed.getsockname()[1]}"},
            "unknown chain": {"timestamp_chain": None},
            "file": {"timestamp_url": (project.root / "train.py").as_uri()},
        }
        answers = {
            "busy": lambda _: 503,
            "a page": lambda _: b"<html>Please log in</html>",
            "refused": lambda _: authority.answer(b"not a query"),
            "replayed": lambda query: authority.answer(query[:-4] + bytes([query[-4] ^ 1]) + query[-3:]),
        }
        configure(**changes.get(fault, {}))
        server.on_post = answers.get(fault, authority.answer)
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SwitchbackError, match=r"Nothing was changed|https"):
            patch.setattr(seals, "time", SimpleNamespace(time=lambda: time.time() - 600 * (fault == "late")))
            sealed(project, SEALED)
    assert list(files(project)) == ["s.yaml"]
    configure()
    server.on_post = authority.answer
    assert sealed(project, SEALED).awaits_seeds


@pytest.mark.usefixtures("configure")
def test_sealed_seeds_are_not_frozen_without_a_seal(project, server):
    with pytest.raises(InputError, match="--seal"):
        project.freeze("s", SEALED)
    assert (list(files(project)), server.requests) == (["s.yaml"], [])


@pytest.mark.usefixtures("as_if_shipped")
def test_sealed_seeds_follow_from_the_round_and_the_digest(project, server, beacon):
    lock, said = sealed(project, SEALED), []
    assert (lock.awaits_seeds, status(project).is_valid) == (True, True)
    assert status(project).time.timestamp() < lock.sealed_seeds.due
    seeds = sealing.draw_seeds(project.workspace, lock, said.append).seeds
    randomness = hashlib.sha256(beacon.signature(lock.sealed_seeds.round)).hexdigest()
    hashes = (hashlib.sha256(bytes.fromhex(f"{randomness}{lock.digest}{index:08x}")).hexdigest() for index in range(3))
    assert (seeds, len(said)) == ([int(each[:8], 16) // 2 for each in hashes], 1)
    assert project.record("s", lambda settings, seed: settings["lr"]).claims["H1"].cells == [f"{s}/c2" for s in seeds]
    assert (drawn(project).seeds, len(server.requests)) == (seeds, 2)
    assert (status(project).trust, auditing.audit(project.workspace, "s").failures) == (Trust.TRUSTED, [])
    assert verification.verify(project.workspace, "s").problems == []


@pytest.mark.usefixtures("configure")
def test_sealing_again_draws_the_seeds_of_a_study_that_runs_elsewhere(project):
    lock = sealed(project, SEALED.replace('function: "train.py:run"', "external: A cluster."))
    assert sealing.seal(project.workspace, lock).trust == Trust.AUTHORS
    assert (lock.awaits_seeds, project.lock("s").awaits_seeds) == (True, False)


def test_another_beacon_is_the_authors_even_under_quicknets_name(project, configure, monkeypatch, authority, beacon):
    monkeypatch.setattr(sealing, "TRUSTED_CHAIN", authority.chain)
    beacon.info["hash"] = seals.QUICKNET.hash
    project.write("beacon.json", json.dumps(beacon.info))
    sealed(project, SEALED)
    configure(beacon_url=None)
    with pytest.raises(InputError, match="beacon_url"):
        drawn(project)
    configure()
    assert not drawn(project).awaits_seeds
    assert (status(project).trust, status(project).is_valid) == (Trust.AUTHORS, False)


@pytest.mark.usefixtures("as_if_shipped")
def test_a_lock_cannot_pass_off_a_past_round_as_still_to_come(project, monkeypatch):
    honest = seals.future_round
    monkeypatch.setattr(seals, "future_round", lambda *given: honest(*given).revised(round=5))
    with monkeypatch.context() as patch:
        patch.setattr(sealing, "_require_earlier", lambda *_: None)
        assert sealed(project, SEALED).sealed_seeds.round == 5
    assert "does not precede round 5" in status(project).problem
    with pytest.raises(SwitchbackError, match="does not precede"):
        drawn(project)


@pytest.mark.usefixtures("as_if_shipped")
@pytest.mark.parametrize("name", ["s.round.json", "s.lock.tsr", "another round"])
def test_recorded_seeds_need_their_round_and_their_timestamp(project, beacon, name):
    number = sealed(project, SEALED).sealed_seeds.round
    drawn(project)
    if name == "another round":
        project.edit("registrations/s.round.json", beacon.signature(number).hex(), beacon.signature(1).hex())
    project.record("s", lambda settings, seed: settings["lr"])
    (project.workspace.registrations / name).unlink(missing_ok=True)
    assert status(project).trust == Trust.INVALID
    assert verification.verify(project.workspace, "s").problems


@pytest.mark.usefixtures("as_if_shipped")
def test_amending_draws_no_new_seeds_and_keeps_the_assurance_only_if_sealed_in_time(project):
    first = sealed(project, SEALED)
    project.register("s", SEALED.replace("> 0", "> 0.1"))
    assert amending.amend(project.workspace, "s", "A higher bar.", seal=True).sealed_seeds == first.sealed_seeds
    seeds = drawn(project).seeds
    assert (seeds, status(project).trust) == (locks.load_all(project.workspace, "s")[0].seeds, Trust.TRUSTED)
    project.register("s", SEALED.replace("sealed: 3", "sealed: 5"))
    amending.amend(project.workspace, "s", "More seeds.")
    assert (project.lock("s").seeds[:3], len(project.lock("s").seeds)) == (seeds, 5)
    assert (status(project).trust, status(project).is_valid, status(project).problem) == (Trust.UNSEALED, False, None)


@pytest.mark.usefixtures("configure")
@pytest.mark.parametrize("answer", [503, b"[]", b'{"signature": "00"}', "another beacon's"])
def test_a_beacon_that_fails_loses_nothing(project, server, beacon, answer):
    number = sealed(project, SEALED).sealed_seeds.round
    before, forged = files(project), json.dumps({"signature": Beacon(7).signature(number).hex()}).encode()
    server.on_get = lambda _: forged if isinstance(answer, str) else answer
    with pytest.raises(SwitchbackError, match="Nothing was changed"):
        drawn(project)
    assert files(project) == before
    server.on_get = beacon.answer
    assert not drawn(project).awaits_seeds


def test_a_distant_round_is_not_waited_for(project, configure, server):
    configure(beacon_delay=86_400)
    sealed(project, SEALED)
    with pytest.raises(SwitchbackError, match="not decided until"):
        drawn(project)
    assert len(server.requests) == 1


@pytest.mark.usefixtures("configure")
@pytest.mark.parametrize(
    "change", [{"schemeID": "pedersen-bls-chained"}, {"public_key": "ab"}, {"period": 0}, {"genesis_time": 1.7e12}]
)
def test_a_beacon_that_could_not_be_checked_is_refused_before_the_freeze(project, beacon, change):
    project.write("beacon.json", json.dumps(beacon.info | change))
    with pytest.raises(InputError, match=r"beacon\.json"):
        sealed(project, SEALED)


@pytest.mark.slow
def test_the_command_line_seals_waits_for_the_round_runs_and_verifies(project, configure, server, beacon):
    configure(beacon_delay=8)
    project.register("s", SEALED)
    project.run("freeze", "s", "--seal")
    project.commit()
    project.run("run", "s")
    assert project.load("s").claims["H1"].verdict == "hit"
    assert sorted({int(row["seed"]) for row in project.rows("s")}) == sorted(project.lock("s").seeds) != [0, 1, 2]
    asked = len(server.requests)
    assert "the author supplied" in " ".join(project.run("verify").out.split())
    assert len(server.requests) == asked
