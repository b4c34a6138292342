"""A moment's work, or with an argument no end of it."""

import gc
import json
import sys
import time


def handle():
    json.loads(json.dumps([{"id": i} for i in range(1000)]))
    gc.collect(0)
    time.sleep(0.002)


for _ in range(10**9 if sys.argv[1:] == ["forever"] else 20):
    handle()
