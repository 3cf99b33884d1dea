"""Starting the dashboard, with defaults that suit patients' images."""

import os
import secrets
import socket
import threading
import webbrowser
from pathlib import Path
from urllib.parse import quote

import streamlit as st
import uvicorn
from starlette.formparsers import MultiPartParser
from streamlit.web.bootstrap import load_config_options

from dashboard import library
from dashboard.guard import Guard, is_loopback
from engine.errors import InputError
from engine.progress import Track, silent
from engine.review import Uploads

SHORTEST_TOKEN = 12
_OPTIONS = {
    "browser.gatherUsageStats": False,
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.toolbarMode": "viewer",
    # Streamlit's own table download would not keep formulas from running in a spreadsheet.
    "client.disableDataExport": True,
    "global.developmentMode": False,
    # On a slow link the browser drops a cached message while its request, which says that it has
    # that message, is under way. Streamlit then disconnects for good, so nothing is cached.
    "global.minCachedMessageSize": 1e12,
    "runner.magicEnabled": False,
    "runner.postScriptGC": False,  # a full collection after each run takes longer than the run
    "server.fileWatcherType": "none",
    "server.headless": True,
    "server.maxUploadSize": Uploads.max_file_bytes // 1_000_000,
    "theme.baseRadius": "6px",
    "theme.headingFontSizes": ["1.7rem", "1.35rem", "1.1rem"],
    "theme.headingFontWeights": [600, 600, 600],
    "theme.light.primaryColor": "#0f6e78",
    "theme.light.backgroundColor": "#fbfbfa",
    "theme.light.secondaryBackgroundColor": "#eef1f1",
    "theme.light.textColor": "#1d2729",
    "theme.dark.primaryColor": "#2f9aa6",
    "theme.dark.backgroundColor": "#121718",
    "theme.dark.secondaryBackgroundColor": "#20292b",
    "theme.dark.textColor": "#e6ecec",
}


def serve(
    data: Path | str | None = None,
    port: int = 8501,
    host: str = "127.0.0.1",
    browser: bool = False,
    track: Track = silent,
) -> None:
    """Run until interrupted. Any host but loopback needs LESIONLENS_TOKEN, or makes a token."""
    token = os.environ.get("LESIONLENS_TOKEN") or None
    if token and len(token) < SHORTEST_TOKEN:
        raise InputError(f"LESIONLENS_TOKEN must have at least {SHORTEST_TOKEN} characters.")
    token = token or (None if is_loopback(host) else secrets.token_urlsafe(24))
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(f"{error.strerror}; try another --port or --host.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    library.start(not token, Path(data) if data else None, track)

    load_config_options(_OPTIONS | {"server.port": port, "server.address": host})
    # Or uploads would pass through a temporary file.
    MultiPartParser.spool_max_size = 2 * Uploads.max_file_bytes
    app = Guard(st.App(Path(__file__).with_name("app.py")), token)
    shown = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    address = f"http://{shown}:{port}/" + (f"?token={quote(token)}" if token else "")
    print(f"LesionLens is at {address}", flush=True)
    if browser:
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    settings = uvicorn.Config(
        app,
        log_level="warning",
        ws_per_message_deflate=False,
        proxy_headers=False,
        timeout_graceful_shutdown=2,
    )
    uvicorn.Server(settings).run([listener])
