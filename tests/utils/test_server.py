"""The Jupyter Server extension that disables Nagle's algorithm."""

from unittest.mock import Mock, patch

import pytest
from jupyter_server.serverapp import ServerApp
from jupyter_server.services.kernels.connection.channels import ZMQChannelsWebsocketConnection


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # Raised inside jupyter_server.
def test_installed_extension_sets_nodelay_on_kernel_websockets(tmp_path, monkeypatch):
    for category in "CONFIG", "DATA", "RUNTIME":
        monkeypatch.setenv(f"JUPYTER_{category}_DIR", str(tmp_path / category))
    server = ServerApp(root_dir=str(tmp_path))
    server.init_signal = Mock()
    server.initialize([], new_httpserver=False)
    connection_class = server.web_app.settings["kernel_websocket_connection_class"]
    connection = Mock(spec=connection_class, websocket_handler=Mock())
    with patch.object(ZMQChannelsWebsocketConnection, "connect", return_value="connected"):
        assert connection_class.connect(connection) == "connected"
    connection.websocket_handler.set_nodelay.assert_called_once_with(True)
