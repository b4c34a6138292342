"""A WSGI application that holds a lock while it asks the service at $BACKEND for a price."""

import os
import threading
import urllib.request

cache_lock = threading.Lock()
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch_price(item):
    return opener.open(os.environ["BACKEND"] + item).read()  # the slow call


def look_up(environment, start_response):
    start_response("200 OK", [])
    if environment["PATH_INFO"] == "/health":
        return [b""]
    with cache_lock:  # the wait
        return [fetch_price(environment["PATH_INFO"])]
