import http.client
import signal
import socket
import sys

import psutil
import pytest

from benchmarks.pages import PATIENCE, listening
from spms.errors import UserError
from spms.ui import server


def handshake(port, host):
    """The status with which the server on loopback answers a WebSocket request that names `host`."""
    headers = {
        "Host": f"{host}:{port}",
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
    }
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    try:
        connection.request("GET", "/_stcore/stream", headers=headers)
        return connection.getresponse().status
    finally:
        connection.close()


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_it_serves_this_machine_alone_until_it_is_stopped(stop, serve, workspace):
    running = serve(workspace)
    sockets = psutil.Process(running.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert handshake(running.port, "localhost") == 101
    assert handshake(running.port, "rebound.invalid") == 403
    running.process.send_signal(stop)
    assert running.process.wait(PATIENCE) == 0
    assert not listening(running.port)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "lab.invalid", ""])
def test_another_address_is_refused(host, workspace, monkeypatch):
    monkeypatch.setattr(server, "_check_free", lambda *_: pytest.fail("went on to bind"))
    with pytest.raises(UserError, match="not a loopback address"):
        server.app(workspace=workspace, host=host, port=8501, demo=False)


def test_a_port_in_use_is_refused_before_the_demo_starts(workspace):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UserError, match="another port with `port`"):
        server.app(workspace=workspace, host="localhost", port=taken.getsockname()[1], demo=True)
    assert workspace.rows("SELECT count(*) FROM store.jobs") == [(0,)]
