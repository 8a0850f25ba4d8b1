"""Values cross between the worker and its owner as they are. Each is one line, which a cancelled read cannot tear."""

import pickle
from base64 import b64decode, b64encode
from typing import Any, NamedTuple


class Done(NamedTuple):
    """This is the last reply to a request that did not fail."""

    result: object


def as_line(request_id: int, value: object) -> bytes:
    return b"%d %s\n" % (request_id, b64encode(pickle.dumps(value)))


def from_line(line: bytes) -> tuple[int, Any]:
    request_id, packed = line.split()
    return int(request_id), pickle.loads(b64decode(packed))
