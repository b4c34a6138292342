"""What a Pyroscope with its default config takes, at /ingest and by OTLP.

The rules are those of pkg/validation, pkg/ingester/otlp and pkg/og/convert/pprof in its source of
August 2026. The rule for the names of labels is the stricter one that applies if sanitizing is on.
"""

import gzip
import re
import time
from collections import Counter, defaultdict
from dataclasses import dataclass

MAX_SAMPLES, MAX_SERIES, MAX_LABELS, MAX_VALUE_BYTES = 16000, 5000, 30, 2048
# The limit on a profile is 4 MiB, but the rate limiter never lets more than its burst through.
MAX_BYTES = 2 << 20
OLDEST_S, NEWEST_S = 3600, 600


class Refusal(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Refusal(message)


def read_varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            return value, at


class Message(defaultdict):
    """A protobuf message: a list of numbers or of bytes for each field."""

    def __init__(self, data):
        super().__init__(list)
        self.size, at = len(data), 0
        while at < len(data):
            tag, at = read_varint(data, at)
            if tag & 7 == 1:
                value, at = int.from_bytes(data[at:at + 8], "little"), at + 8
            else:
                value, at = read_varint(data, at)
            if tag & 7 == 2:
                value, at = data[at:at + value], at + value
            self[tag >> 3].append(value)

    def number(self, field):
        return self[field][-1] if self[field] else 0

    def numbers(self, field):
        found = []
        for item in self[field]:
            at = 0
            while isinstance(item, bytes) and at < len(item):
                value, at = read_varint(item, at)
                found.append(value)
            found += [item] * isinstance(item, int)
        return found

    def parts(self, field):
        return [Message(data) for data in self[field]]

    def part(self, field):
        return Message(b"".join(self[field]))


@dataclass
class Profile:
    labels: dict
    types: list  # of (name, unit)
    period_type: tuple
    unix_ns: int
    size: int
    samples: list  # of (labels, values)


def type_of(message, strings):
    return strings[message.number(1)], strings[message.number(2)]


def name_of_pprof(types):
    names = [name for name, _ in types]
    if "wall" in names:
        return "wall"
    for name in names:
        if "cpu" in name:
            return "process_cpu"
        if "alloc_" in name or "inuse_" in name:
            return "memory"
    return names[-1]


def read_ingest(query, body):
    found = re.fullmatch(r"([\w./-]+)\{([^{}]*)\}", query["name"], re.A)
    require(found, f"name: {query['name']}")
    message = Message(gzip.decompress(body))
    strings = [text.decode() for text in message[6]]
    types = [type_of(each, strings) for each in message.parts(1)]
    labels = {**dict(pair.split("=") for pair in found[2].split(",")), "service_name": found[1],
              "__name__": name_of_pprof(types), "__delta__": "false", "pyroscope_spy": "tracer"}
    # Labels that are numbers are dropped.
    samples = [({strings[label.number(1)]: strings[label.number(2)]
                 for label in sample.parts(3) if label.number(2)}, sample.numbers(2))
               for sample in message.parts(2)]
    return [Profile(labels, types, type_of(message.part(11), strings), message.number(9),
                    message.size, samples)]


def text_of(value):
    """Unlike at /ingest, whole numbers become labels too."""
    return value[1][0].decode() if value[1] else str(value.number(3)) if value[3] else ""


def read_otlp_profile(message, labels, strings, attributes, size):
    kind, period = type_of(message.part(1), strings), message.number(6)
    period_type = type_of(message.part(5), strings)
    name, scale = period_type[0] if period else "", 1
    if period and (kind, period_type) == (("samples", "count"), ("cpu", "nanoseconds")):
        name, kind, scale = "process_cpu", period_type, period
    elif not period and kind == ("off_cpu", "nanoseconds"):
        name = "off_cpu"
    samples = [(dict(attributes[index] for index in sample.numbers(2)),
                [value * scale for value in sample.numbers(4)]) for sample in message.parts(2)]
    return Profile({**labels, "__name__": name, "__delta__": "false", "__otel__": "true"}, [kind],
                   period_type, message.number(3), size, samples)


def read_otlp(body):
    request = Message(body)
    tables = request.part(2)
    strings = [text.decode() for text in tables[5]]
    attributes = [(strings[each.number(1)], text_of(each.part(2))) for each in tables.parts(6)]
    for group in request.parts(1):
        labels = {each[1][0].decode(): text_of(each.part(2)) for each in group.part(1).parts(1)}
        labels["service_name"] = labels.get("service.name", "unknown_service")
        for scope in group.parts(2):
            for profile in scope.parts(2):
                yield read_otlp_profile(profile, labels, strings, attributes, len(body))


def check_labels(labels):
    require(len(labels) <= MAX_LABELS, f"a series has {len(labels)} label names")
    require(labels["__name__"], "invalid metric name")
    for name, value in labels.items():
        require(re.fullmatch(r"[A-Za-z_.][\w.]*", name, re.A), f"invalid label name {name}")
        require(len(value.encode()) <= MAX_VALUE_BYTES, f"the value of {name} is too long")


def check_profile(profile):
    require(-NEWEST_S < time.time() - profile.unix_ns / 1e9 < OLDEST_S,
            "the profile is outside of the ingestion window")
    require(profile.size <= MAX_BYTES, f"the profile has {profile.size} bytes")
    require(len(profile.samples) <= MAX_SAMPLES, f"it has {len(profile.samples)} samples")
    for name, _ in profile.types:
        require(not re.search("[-:]", name), f"the sample type {name} contains - or :")
    require(all(len(values) == len(profile.types) for _, values in profile.samples),
            "sample value length mismatch")


class Pyroscope:
    def __init__(self):
        self.series = defaultdict(dict)  # by profile type and labels, the totals at each time

    def take(self, profiles):
        for profile in profiles:
            check_profile(profile)
            totals = Counter()
            for own_labels, values in profile.samples:
                labels = frozenset({**profile.labels, **own_labels}.items())
                for kind, value in zip(profile.types, values):
                    totals[":".join([profile.labels["__name__"], *kind, *profile.period_type]),
                           labels] += value
            for series, total in totals.items():
                check_labels(dict(series[1]))
                require(len(self.series) < MAX_SERIES, "the limit on active series is exceeded")
                # A query takes profiles of one series and one millisecond for replicas.
                self.series[series].setdefault(profile.unix_ns // 10**6, total)

    def total(self, profile_type, **wanted):
        return sum(sum(totals.values()) for (kind, labels), totals in self.series.items()
                   if kind == profile_type and wanted.items() <= labels)

    def label_names(self):
        return {name for _, labels in self.series for name, _ in labels}
