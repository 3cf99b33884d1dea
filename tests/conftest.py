import pytest

from engine import load_model
from engine.data.phantoms import phantom
from tests.support import REAL, write_dataset


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("LESIONLENS_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def shipped(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LESIONLENS_HOME", str(tmp_path_factory.mktemp("home")))
        return {name: load_model(name) for name in ("ect-bofm", "malafformer", "resnet50")}


@pytest.fixture(scope="session")
def ect(shipped):
    return shipped["ect-bofm"]


@pytest.fixture(scope="session")
def photo():
    return phantom("ragged-dark", 1)[0]


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    """Read-only. Thirty labelled phantoms with masks and metadata."""
    return write_dataset(tmp_path_factory.mktemp("data") / "clinic", 30)


@pytest.fixture(scope="session")
def real():
    if not REAL.exists():
        pytest.skip("the ISIC images are not beside the checkout")
    return REAL
