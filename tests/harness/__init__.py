"""What tests and benchmarks share: building targets, running them, and running tracer."""

import os
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
TRACER = os.environ.get("TRACER", str(TOP / "build" / "tracer"))
SANITIZED = Path(TRACER).parent.name == "sanitize"
IN_VM = "TRACER_IN_VM" in os.environ
# Only a hang reaches it.
TIMEOUT = 300 if IN_VM else int(os.environ.get("TRACER_TEST_TIMEOUT", 90))
