"""What gRPC's libraries may send, written frame by frame (RFC 9113)."""

import gzip
import socket
from contextlib import contextmanager

import pytest
from support import eventually, result_of

DATA, HEADERS, SETTINGS, PING, GOAWAY = 0, 1, 4, 6, 7
END_STREAM, ACK, END_HEADERS = 1, 1, 4


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


@contextmanager
def connected(daemon):
    """The socket, and the frames that come from it."""
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as source:
        connection.settimeout(60)
        connection.connect(daemon.address.removeprefix("unix://"))
        connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS, 0, 0))

        def frames():
            while head := source.read(9):
                if (head[3], head[4]) == (SETTINGS, 0):
                    connection.sendall(frame(SETTINGS, ACK, 0))
                yield head[3], head[4], source.read(int.from_bytes(head[:3]))

        yield connection, frames()


def trailers_of(daemon, method, message):
    """Of a call whose request is sent with gzip."""
    headers = {":method": "POST", ":scheme": "http", ":authority": "filprove", "te": "trailers"}
    headers |= {":path": f"/cuzk.v1.ProvingEngine/{method}", "content-type": "application/grpc"}
    block = b"".join(
        bytes([0, len(name)]) + name.encode() + bytes([len(value)]) + value.encode()
        for name, value in (headers | {"grpc-encoding": "gzip"}).items()
    )
    packed = gzip.compress(message)
    body = b"\1" + len(packed).to_bytes(4) + packed
    with connected(daemon) as (connection, frames):
        connection.sendall(frame(HEADERS, END_HEADERS, 1, block) + frame(DATA, END_STREAM, 1, body))
        return next(
            payload for kind, flags, payload in frames if kind == HEADERS and flags & END_STREAM
        )


@pytest.mark.parametrize("method", ["CancelProof", "EvictSRS"])
@pytest.mark.parametrize("size", [100_000, 10 << 20])
def test_a_small_request_is_limited_by_its_unpacked_size(method, size, daemon):
    assert b"the limit is" in trailers_of(daemon, method, b"\x0a" + varint(size) + b"x" * size)


def test_a_packed_request_within_the_limit_is_served(daemon):
    assert b"grpc-status\x010" in trailers_of(daemon, "CancelProof", b"\x0a\x03job")


def test_an_unknown_method_is_unimplemented(daemon):
    assert b"grpc-status\x0212" in trailers_of(daemon, "Seal", b"")


def test_a_client_may_ping_as_often_as_it_likes(daemon):
    with connected(daemon) as (connection, frames):
        for number in range(20):
            connection.sendall(frame(PING, 0, 0, number.to_bytes(8)))
            answer = next(one for one in frames if one[0] == GOAWAY or one[:2] == (PING, ACK))
            assert answer == (PING, ACK, number.to_bytes(8))


def test_a_job_has_its_caller_and_its_deadline(daemon, sample):
    result_of(*daemon.prove_command(sample(), "--timeout", "10m"))
    job = eventually(lambda: result_of("jobs", "--state", daemon.folder / "state")["jobs"])[0]
    assert job["caller"] == "grpc local"
    assert 300 < job["deadline_margin_seconds"] < 600
