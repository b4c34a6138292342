"""Reads tracer's files with the readers of others."""

import json
import re
import subprocess

from harness import TOP, conda
from harness.tracer import Report

OTLP_TO_JSON = """
import sys
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.profiles.v1development import profiles_service_pb2 as service
request = service.ExportProfilesServiceRequest.FromString(sys.stdin.buffer.read())
size = request.ByteSize()
request.DiscardUnknownFields()
assert request.ByteSize() == size, "a field that the schema lacks"
print(MessageToJson(request, preserving_proto_field_name=True))
"""


def load(path):
    return Report(json.loads(path.read_text()))


def pprof(path, *flags):
    result = subprocess.run(["go", "tool", "pprof", *flags, path], capture_output=True, text=True)
    warnings = result.stderr.replace("Main binary filename not available.\n", "")
    assert (result.returncode, warnings) == (0, "")
    return result.stdout


def otlp(path):
    """The profiles and their dictionary, as the official bindings read them."""
    request = json.loads(subprocess.check_output(
        [conda.program("opentelemetry-proto", "python"), "-c", OTLP_TO_JSON],
        input=path.read_bytes()))
    return request["resource_profiles"][0]["scope_profiles"][0]["profiles"], request["dictionary"]


def timeline(path):
    """Each event's name, type and stack, as protoc reads them."""
    text = subprocess.check_output(["protoc", "--decode=Trace", "perfetto.proto"],
                                   input=path.read_bytes(), cwd=TOP / "tests/e2e").decode()
    assert not re.search(r"^ *\d+[: ]", text, re.M), "a field that the schema lacks"
    functions, frames, stacks, events = {}, {}, {None: ()}, []
    for packet in text.split("packet {")[1:]:
        functions.update(re.findall(r'function_names {\s+iid: (\d+)\s+str: "(.*)"', packet))
        for frame, function, rest in re.findall(
                r"frames {\s+iid: (\d+)\s+function_name_id: (\d+)([^}]*)", packet):
            frames[frame] = functions[function], int(rest.partition("line_number:")[2] or 0)
        for stack, ids in re.findall(r"callstacks {\s+iid: (\d+)([^}]*)", packet):
            stacks[stack] = tuple(frames[frame] for frame in reversed(re.findall(r"\d+", ids)))
        fields = dict(re.findall(r'(\w+): "?([^"\n]*)', packet))
        if "type" in fields:
            events.append({**fields, "stack": stacks[fields.get("callstack_iid")]})
    return events
