"""Run by gdb: lets its process run to each of many signals, and notes the frames at each."""

import json
import os
import time

import gdb

for setting in ["handle SIGUSR1 stop nopass", "set backtrace past-main on",
                "set backtrace past-entry on"]:
    gdb.execute(setting)
print("attached", flush=True)

stops = []
for _ in range(int(os.environ["STOPS"])):
    gdb.execute("continue", to_string=True)
    frames, frame = [], gdb.newest_frame()
    while frame:
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            frames.append(frame.pc() - bool(frames))
        frame = frame.older()
    stops.append({"time": time.time_ns(), "tid": gdb.selected_thread().ptid[1], "frames": frames})

with open(f"/proc/{gdb.selected_inferior().pid}/maps") as maps:
    with open(os.environ["RESULT"], "w") as result:
        json.dump({"stops": stops, "maps": maps.read()}, result)
gdb.execute("kill")
