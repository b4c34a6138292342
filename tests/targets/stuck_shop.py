"""An aiohttp server that holds a lock while it asks another service, whose URL it is given, for a
price. It prints its own port."""

import asyncio
import socket
import sys

import aiohttp
from aiohttp import web

cache_lock = asyncio.Lock()


async def fetch_price(item):
    async with aiohttp.ClientSession() as session:
        async with session.get(sys.argv[1] + item) as response:  # the slow call
            return await response.text()


async def look_up(request):
    if request.path == "/health":
        return web.Response()
    async with cache_lock:  # the wait
        return web.Response(text=await fetch_price(request.path))


application = web.Application()
application.router.add_get("/{item}", look_up)
listener = socket.create_server(("127.0.0.1", 0))
web.run_app(application, sock=listener,
            print=lambda _: print("ready", listener.getsockname()[1], flush=True))
