"""Makes pygls leave JSON plain. Its own converter makes named tuples, which mangle keys like `class`."""

import lsprotocol.converters
from cattrs import Converter
from pygls.protocol import JsonRPCNotification, JsonRPCRequestMessage, JsonRPCResponseMessage


def converter() -> Converter:
    plain: Converter = lsprotocol.converters.get_converter()
    for kind in (JsonRPCRequestMessage, JsonRPCNotification):
        plain.register_structure_hook(kind, lambda data, cls: cls(**{"params": None, **data}))
    plain.register_structure_hook(JsonRPCResponseMessage, lambda data, cls: cls(**{"result": None, **data}))
    return plain
