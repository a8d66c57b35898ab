"""A console's websocket. No guest is behind it, so it echoes."""

import base64
import hashlib
import struct

_MAGIC = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
_BINARY, _CLOSE, _PING, _PONG = 2, 8, 9, 10
_LARGEST_FRAME = 128 * 1024


def echo(headers, reader, writer):
    accept = base64.b64encode(hashlib.sha1((headers["Sec-WebSocket-Key"] + _MAGIC).encode()).digest()).decode()
    protocol = headers.get("Sec-WebSocket-Protocol")
    lines = ["HTTP/1.1 101 Switching Protocols", "Upgrade: websocket", "Connection: upgrade"]
    lines += [f"Sec-WebSocket-Accept: {accept}", *([f"Sec-WebSocket-Protocol: {protocol}"] if protocol else [])]
    writer.write("\r\n".join([*lines, "", ""]).encode())
    while len(head := reader.read(2)) == 2:
        opcode, length = head[0] & 0x0F, head[1] & 0x7F
        if length > 125:
            length = int.from_bytes(reader.read(2 if length == 126 else 8))
        # pveproxy hangs up on a fragment, a compressed or unmasked frame, and a large one.
        if head[0] & 0xF0 != 0x80 or not head[1] & 0x80 or length > _LARGEST_FRAME or opcode == _CLOSE:
            return
        mask = (reader.read(4) * (length // 4 + 1))[:length]
        payload = (int.from_bytes(reader.read(length)) ^ int.from_bytes(mask)).to_bytes(length)
        if opcode != _PONG:
            writer.write(_frame(_PONG if opcode == _PING else _BINARY, payload))


def _frame(opcode, payload):
    size = len(payload)
    length = (
        bytes([size])
        if size < 126
        else struct.pack("!BH", 126, size)
        if size < 2**16
        else struct.pack("!BQ", 127, size)
    )
    return bytes([0x80 | opcode]) + length + payload
