#!/bin/bash
# Profiles Debian's Python, which is stripped and has no frame pointers.
# Usage: demo.sh TRACER
set -euo pipefail

program='
import json, time, zlib
data = [{"id": i, "tags": [str(i)] * 5} for i in range(5000)]
end = time.monotonic() + 3
while time.monotonic() < end:
    json.loads(zlib.decompress(zlib.compress(json.dumps(data).encode())))
'
echo "\$ $1 -F 499 -- python3 -c '(three seconds of JSON and zlib)'"
"$1" -F 499 -- /usr/bin/python3 -c "$program"
