import shutil
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect

from tests.support import serving

WITH_LOCAL_ADDRESS = """
import importlib, engine.cli
download = importlib.import_module("engine.jobs.download")
files = {{"set.zip": "http://127.0.0.1:{port}/set.zip"}}
download.DOWNLOADS = {{"isic2018-validation": download.Download("1 MB", files)}}
engine.cli.main()
"""


def test_the_first_screens_button_downloads_and_opens_a_dataset(tmp_path, visit, dataset):
    (tmp_path / "set").mkdir()
    shutil.copy(dataset / "case000.jpg", tmp_path / "set" / "ISIC_9000000.jpg")
    # Named as Dataverse names its table.
    (tmp_path / "set" / "HAM10000_metadata").write_text("image_id,dx\nISIC_9000000,df\n")
    shutil.make_archive(tmp_path / "set", "zip", tmp_path / "set")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as files:
        threading.Thread(target=files.serve_forever, daemon=True).start()
        command = [sys.executable, "-c", WITH_LOCAL_ADDRESS.format(port=files.server_port)]
        with serving(tmp_path / "home", command=command) as server:
            me = visit(server.url)
            me.sees("CC BY-NC")
            me.settle().click("Accept and download 1 MB")
            expect(me.page.locator(".tile")).to_have_count(1)
            expect(me.page.locator(".tile")).to_contain_text("Dermatofibroma")
        files.shutdown()
