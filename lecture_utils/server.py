"""A Jupyter Server extension that sets TCP_NODELAY on each kernel's WebSocket. Speed only.

Nagle's algorithm delays a small message until the previous one is acknowledged, which can take
40 ms. That is longer than the rest of a slider's update. `server.json` enables this extension.
"""

from typing import Any

_CONNECTION_CLASS_SETTING = "kernel_websocket_connection_class"


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    base_class: Any = server.web_app.settings[_CONNECTION_CLASS_SETTING]

    class NoDelayConnection(base_class):  # type: ignore[misc]
        def connect(self) -> Any:
            self.websocket_handler.set_nodelay(True)
            return super().connect()

    server.web_app.settings[_CONNECTION_CLASS_SETTING] = NoDelayConnection
