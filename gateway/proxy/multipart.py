# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Read an upload as far as its file begins, and write it anew.

Proxmox's reader can be led to skip a file and take a later one. Behind a boundary that the client does not know, it
finds only the file that was checked.
"""

from __future__ import annotations

import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from email.message import Message
from http import HTTPStatus

from .replies import HttpError

LONGEST_HEAD = 16 * 1024
_LONGEST_END = 1024  # the closing boundary, and what follows it
_FIELDS = ("content", "checksum-algorithm", "checksum")  # in the order that Proxmox needs
_FILE = re.compile(rb'Content-Disposition: form-data; name="filename"; filename="([^"]+)".*?\r?\n\r?\n', re.DOTALL)


@dataclass
class Upload:
    fields: dict[str, str]
    filename: str  # as Proxmox will store it
    _old_end: bytes  # the client's closing boundary
    _remaining: int  # the number of bytes from the file's first on
    _read_ahead: bytes  # those of them that have been read
    _chunks: AsyncIterator[bytes]
    _boundary: str = field(default_factory=lambda: secrets.token_hex(16))
    complete: bool = False  # its end has been sent on

    @classmethod
    async def read(cls, content_type: str, length: int, chunks: AsyncIterator[bytes]) -> Upload:
        head, header = b"", Message()
        header["Content-Type"] = content_type
        if header.get_content_type() != "multipart/form-data" or not (boundary := header.get_boundary()):
            raise _malformed("its Content-Type must be multipart/form-data, with a boundary")
        while len(head) < LONGEST_HEAD and (chunk := await anext(chunks, None)) is not None:
            head += chunk
        if (file := _FILE.search(head, endpos=LONGEST_HEAD)) is None:
            raise _malformed(f"its first {LONGEST_HEAD // 1024} KiB have no file in the field `filename`")
        delimiter = b"--" + boundary.encode(errors="replace")
        parts = (part.decode(errors="replace") for part in head[: file.start()].split(delimiter))
        found = (re.search(r'; name="([\w-]+)".*?\r?\n\r?\n(.*)', part, re.DOTALL) for part in parts)
        fields = {each[1]: each[2].strip() for each in found if each}
        return cls(fields, stored_name(file[1]), delimiter + b"--", length - file.end(), head[file.end() :], chunks)

    @property
    def size(self) -> int:
        """The file's, in bytes."""
        return max(0, self._remaining - len(b"\r\n" + self._old_end + b"\r\n"))

    @property
    def headers(self) -> dict[str, str]:
        length = len(self._head) + self._remaining - len(self._old_end) + len(self._new_end)
        return {"Content-Type": f"multipart/form-data; boundary={self._boundary}", "Content-Length": str(length)}

    @property
    def _new_end(self) -> bytes:
        return f"--{self._boundary}--".encode()

    @property
    def _head(self) -> bytes:
        part = f'--{self._boundary}\r\nContent-Disposition: form-data; name="{{}}"{{}}\r\n\r\n'.format
        fields = (f"{part(name, '')}{self.fields[name]}\r\n" for name in _FIELDS if name in self.fields)
        return ("".join(fields) + part("filename", f'; filename="{self.filename}"')).encode()

    async def body(self, before_end: Callable[[], Awaitable[None]]) -> AsyncIterator[bytes]:
        """Yield the new body. Proxmox stores nothing before the closing boundary, so `before_end` can stop it."""
        yield self._head
        kept = self._read_ahead
        async for chunk in self._chunks:
            kept += chunk
            if len(kept) > _LONGEST_END:
                yield kept[:-_LONGEST_END]
                kept = kept[-_LONGEST_END:]
        data, found, after = kept.rpartition(self._old_end)
        if not found:
            raise _malformed("it does not end with its boundary")
        await before_end()
        self.complete = True
        yield data + self._new_end + after


def stored_name(given: bytes) -> str:
    """Return the name under which Proxmox stores a file."""
    return re.sub(rb"[^\w.-]", b"_", re.split(rb"[/\\]", given.strip())[-1]).decode()


def _malformed(why: str) -> HttpError:
    return HttpError(HTTPStatus.BAD_REQUEST, f"The quota gateway cannot read this upload: {why}")
