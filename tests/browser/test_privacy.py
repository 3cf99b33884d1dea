import io
import re

import pytest
import requests
import skimage.data
import websockets.sync.client
from PIL import Image
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus

from engine.data.images import encode
from tests.support import run, serving


def file(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def test_the_first_screen_uploads_and_opening_a_dataset(tmp_path, visit, photo, dataset):
    (tmp_path / "tmp").mkdir()
    with serving(tmp_path / "home", TMPDIR=str(tmp_path / "tmp")) as server:
        me = visit(server.url)
        expect(
            me.page.locator(".tile", has_text="Synthetic").filter(has_text="Model:")
        ).to_have_count(6)
        me.sees("Accept and download 51 MB")
        stored = {path: path.stat().st_mtime_ns for path in files_in(tmp_path)}

        exif, jpeg = Image.Exif(), io.BytesIO()
        exif[0x010E] = "Secret patient"
        Image.fromarray(skimage.data.astronaut()).save(jpeg, "JPEG", exif=exif)
        me.page.locator("input[type=file]").set_input_files(
            [file("**x** :smile:.png", encode(photo[..., 0])), file("face.jpg", jpeg.getvalue())]
        )
        expect(me.page.get_by_test_id("stAlert").first).to_have_text(
            re.compile(r"\*\*x\*\* :.?smile:.*greyscale")
        )
        me.sees("Out of scope")
        me.page.reload()
        me.sees("Out of scope")
        assert me.probabilities() == [] and me.pictures().count() == 1
        me.click("Show anyway")
        me.sees("This result means nothing")
        assert len(me.probabilities()) == 7 and me.pictures().count() > 1
        me.click("Hide again")
        me.sees("needs a dermoscopic image")
        assert {path: path.stat().st_mtime_ns for path in files_in(tmp_path)} == stored
        visit(me.page.url).sees("only in the browser that made them")

        me.go("Data")
        me.click("Save uploads and their notes")
        expect(me.page.locator(".tile")).to_contain_text(["face"])
        (saved,) = files_in(server.home / "saved-uploads")
        assert b"Secret" not in saved.read_bytes()

        other = me.tab(f"{server.url}/data")
        other.type("Folder or zip", f'"{dataset}"')
        expect(other.page.locator(".tile")).to_have_count(24)
        me.page.reload()
        expect(me.page.locator(".tile")).to_contain_text(["face"])


def socket_to(url, **options):
    address = url.replace("http", "ws") + "/_stcore/stream"
    with websockets.sync.client.connect(address, subprotocols=["streamlit"], proxy=None, **options):
        return True


def test_by_default_only_this_machine_is_answered(clinic):
    assert clinic.announced.split()[-1] == f"{clinic.url}/"
    assert requests.get(clinic.url).status_code == 200 and socket_to(clinic.url)
    assert requests.get(clinic.url, headers={"Host": "clinic.example"}).status_code == 400
    with pytest.raises(InvalidStatus):
        socket_to(clinic.url, origin="http://clinic.example")
    taken = run("serve", "--port", clinic.url.rpartition(":")[2])
    assert taken.returncode == 1 and "another --port" in taken.stderr


def test_any_other_address_needs_the_token_everywhere(tmp_path, visit):
    with serving(tmp_path, "--host", "0.0.0.0") as server:
        token = server.announced.split("token=")[1].strip()
        for path in (
            "",
            "compare",
            "media/x.png",
            "_stcore/host-config",
            "?token=wrong",
            "?token=é",
        ):
            assert requests.get(f"{server.url}/{path}").status_code == 401
        with pytest.raises(InvalidStatus):
            socket_to(server.url)
        me = visit(f"{server.url}/data?token={token}")
        me.sees("Whoever runs this server chooses it")
        assert token not in me.page.url and me.page.get_by_label("Folder or zip").count() == 0
