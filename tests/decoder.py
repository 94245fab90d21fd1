"""The stored formats, read and written as docs/reference/formats.md specifies them, with none of the product's code."""

import struct
import zlib


def length_check(length):
    return ~(length ^ length >> 16) & 0xFFFF


def frames(data):
    """Gives each frame's kind and records."""
    at = 0
    while at < len(data):
        magic, kind, version, check, length = struct.unpack_from("<4scBHI", data, at)
        assert (magic, version, check) == (b"TRIM", 1, length_check(length))
        end = at + 12 + length
        assert struct.unpack_from("<I", data, end) == (zlib.crc32(data[at:end]),)
        yield kind.decode(), list(records(data[at + 12 : end]))
        at = end + 4


def records(body):
    at = 0
    while at < len(body):
        tag, at, length = int.from_bytes(body[at : at + 2], "little"), at + 2, 0
        for shift in (0, 7, 14, 21):
            byte, at = body[at], at + 1
            length |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        yield tag, body[at : at + length]
        at += length


def frame(kind, tagged, *, version=1):
    body = bytearray()
    for tag, value in tagged:
        body += struct.pack("<H", tag)
        length = len(value)
        while length >= 0x80:
            body.append(length & 0x7F | 0x80)
            length >>= 7
        body += bytes([length]) + value
    covered = struct.pack("<4scBHI", b"TRIM", kind.encode(), version, length_check(len(body)), len(body)) + body
    return covered + struct.pack("<I", zlib.crc32(covered))


def fields(layout, names, value):
    """Fields past the end of the value are 0, and bytes past the last field are left."""
    padded = value.ljust(struct.calcsize("<" + layout), b"\0")
    return dict(zip(names.split(), struct.unpack_from("<" + layout, padded), strict=True))


def doubles(value):
    return [number for (number,) in struct.iter_unpack("<d", value)]


def policy(data):
    [(kind, tagged)] = frames(data)
    assert kind == "P"
    return [
        (tag, 0.0 if not value else value[1:].decode() if value[0] == 1 else doubles(value[1:])[0])
        for tag, value in tagged
    ]


def snapshot(data):
    [(kind, tagged)] = frames(data)
    assert kind == "S"
    values = dict(tagged)
    rings = {6: "highs", 7: "lows", 8: "changes", 9: "fleet"}
    return {
        **fields("8q", "now grew shrank active sighted starting waking backlog_growing", values[1]),
        **fields("5q", "turn_1 turn_2 turn_3 turn_4 triggered", values[1][64:]),
        **fields("5q", "zeros_unseen zero_asked gap_ms gap_ended pace_ms", values.get(11, b"")),
        **fields("qqd", "host_ms calendar_offset backlog", values[2]),
        **fields("8I", "flags replicas ready desired starting_to startup_ms alerts conditions", values[3]),
        **fields("I", "multiplied", values[3][32:]),
        "alert_since": [since for (since,) in struct.iter_unpack("<q", values[4])],
        **fields("I", "down_window_ms", values[5]),
        **{name: list(struct.iter_unpack("<qi", values[tag])) for tag, name in rings.items()},
        "rules": [
            fields("IIq", "identity failures missing_ms", value) | {"state": doubles(value[16:])}
            for tag, value in tagged
            if tag == 10
        ],
    }


def recommender(data):
    [(kind, tagged)] = frames(data)
    assert kind == "V"
    values, pod = dict(tagged), "pod cpu_ms memory_ms window_end_ms peak counted_peak"
    return {
        **fields("qqqQ", "latest_ms first_cpu_ms last_cpu_ms cpu_readings", values[1]),
        **{
            name: fields("qqd", "reference_ms half_life_ms total", values[tag]) | {"weights": doubles(values[tag][24:])}
            for tag, name in [(2, "cpu"), (3, "memory")]
        },
        "pods": [fields("QqqqQQ", pod, value) for tag, value in tagged if tag == 4],
    }


def reading(value):
    head, numbers = fields("IIq", "flags window_ms t_ms", value), doubles(value[16:])
    listed = len(numbers) // 2 if head["flags"] & 4 else len(numbers)
    return {
        "value": numbers[:listed] if head["flags"] & 2 else numbers[0],
        "requests": numbers[listed:] or None,
        "t_ms": head["t_ms"] if head["flags"] & 1 else None,
        "window_ms": head["window_ms"],
    }


def step(tagged):
    values = dict(tagged)
    seen = fields("qII", "t_ms replicas ready", values[1])
    for tag, layout, name in [(2, "I", "status_replicas"), (3, "q", "unix_ms"), (4, "d", "admitted")]:
        if tag in values:
            seen |= fields(layout, name, values[tag])
    if 5 in values:
        seen["pods"] = list(struct.iter_unpack("<qqII", values[5]))
    if 8 in values:
        seen["hold"] = fields("qI", "until_ms replicas", values[8])
    seen["metrics"] = [reading(value) for tag, value in tagged if tag == 6]
    names = "desired reason state alerts conditions proposed rule concurrency_limit warm_pool startup_ms admit until_ms"
    return seen, fields("10Idq", names, values[7])


def log(data):
    for kind, tagged in frames(data):
        values = dict(tagged)
        if kind == "L":
            yield fields("I", "revision", values[1]) | {"policy": policy(values[2]), "snapshot": snapshot(values[3])}
        elif kind == "D":
            yield step(tagged)
        else:
            assert kind == "E"
            yield fields("qII", "t_ms event replicas", values[1])
