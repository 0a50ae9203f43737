"""An HTTP server with the faults /bug, /sleep, /hang and /cpu. Prints its port; ends on /quit."""

from __future__ import annotations

import asyncio
import os
import socket
import time

abandoned: list[socket.socket] = []


def forget_to_remove_writer() -> None:
    abandoned.extend(socket.socketpair())
    asyncio.get_running_loop().add_writer(abandoned[0], lambda: None)


def load_config(seconds: float) -> None:
    time.sleep(seconds)


class Größe:
    """Its callees are reached through a constructor, a generator and a function in C."""

    def __init__(self, seconds: float) -> None:
        self.parts = sorted(
            range(1),
            key=lambda _: list(load_config(seconds) for _ in range(1)),
        )


def build_report() -> None:
    end = time.monotonic() + 0.3
    while time.monotonic() < end:
        sum(i * i for i in range(10000))


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while True:
            path = (await reader.readuntil(b"\r\n\r\n")).split()[1]
            if path == b"/quit":
                os._exit(0)
            if path == b"/bug":
                forget_to_remove_writer()
            if path in (b"/sleep", b"/hang"):
                Größe(0.3 if path == b"/sleep" else 60)
            if path == b"/cpu":
                build_report()
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nok\n")
            await writer.drain()
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def main() -> None:
    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(main())
