"""Does one errand from Clerk.errand, once it is sent a line."""

import ctypes
import gc
import os
import sys
import threading
import time


def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


class Clerk:
    def errand(self, name):
        getattr(self, name)()

    def nap(self):
        time.sleep(0.2)

    def ask(self):
        for _ in range(7):
            os.umask(0o22)

    def collect(self):
        self.kept = [[] for _ in range(200000)]
        for _ in range(30):
            gc.collect()

    def compete(self):
        threading.Thread(target=spin, args=[0.5]).start()
        spin(0.5)

    def die(self):
        ctypes.string_at(8)

    def tie(self):
        """Makes a frame its own caller. The offsets are those of 3.11."""
        frame = ctypes.c_void_p.from_address(id(sys._getframe()) + 24).value
        ctypes.c_void_p.from_address(frame + 48).value = frame
        print("tied", flush=True)
        time.sleep(1000)


print("ready", flush=True)
sys.stdin.readline()
Clerk().errand(sys.argv[1])
