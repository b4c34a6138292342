"""What tests and benchmarks share: building targets, running them, and running tracer."""

import os
import re
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
MACHINE = os.uname().machine
RELEASE = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
IS_ARM = MACHINE == "aarch64"
DEBIAN_ARCH = "arm64" if IS_ARM else "amd64"
LIBRARIES = Path(f"/usr/lib/{MACHINE}-linux-gnu")
LOADER = Path("/lib/ld-linux-aarch64.so.1" if IS_ARM else "/lib64/ld-linux-x86-64.so.2")
# For what the tests build or fetch. An arm64 guest shares the checkout with its host.
BUILT = TOP / ("build/arm64" if IS_ARM else "build")
TRACER = os.environ.get("TRACER", str(TOP / "build" / "tracer"))
SANITIZED = Path(TRACER).parent.name == "sanitize"
IN_VM = "TRACER_IN_VM" in os.environ
# Only a hang reaches it.
TIMEOUT = int(os.environ.get("TRACER_TEST_TIMEOUT", 300 if IN_VM else 90))
