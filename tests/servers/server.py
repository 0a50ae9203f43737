"""An HTTP server that is healthy but for /bug. It prints its port, and ends on /quit."""

import asyncio
import os
import socket

abandoned: list[socket.socket] = []


def forget_to_remove_writer() -> None:
    abandoned.extend(socket.socketpair())
    asyncio.get_running_loop().add_writer(abandoned[0], lambda: None)


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while True:
            path = (await reader.readuntil(b"\r\n\r\n")).split()[1]
            if path == b"/quit":
                os._exit(0)
            if path == b"/bug":
                forget_to_remove_writer()
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nok\n")
            await writer.drain()
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def main() -> None:
    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(main())
