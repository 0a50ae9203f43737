"""An HTTP server whose faults are /bug, /sleep and /cpu. It prints its port, and ends on /quit."""

from __future__ import annotations

import asyncio
import os
import socket
import time

abandoned: list[socket.socket] = []


def forget_to_remove_writer() -> None:
    abandoned.extend(socket.socketpair())
    asyncio.get_running_loop().add_writer(abandoned[0], lambda: None)


def load_config() -> None:
    time.sleep(2)


class Größe:
    """Its callees are reached through a constructor, a generator and a function in C."""

    def __init__(self) -> None:
        self.parts = sorted(
            range(1),
            key=lambda _: list(load_config() for _ in range(1)),
        )


def build_report() -> None:
    end = time.monotonic() + 1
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
            if path == b"/sleep":
                Größe()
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
