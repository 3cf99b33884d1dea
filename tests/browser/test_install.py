"""The package outside its checkout. Dependencies are borrowed from the running environment."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support import ROOT, serving


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_predicts_and_serves_once_installed(source, tmp_path, dataset, visit):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    alone = ["--no-deps", "--no-build-isolation"]
    if source == "wheel":
        subprocess.run([*pip, "wheel", *alone, "--wheel-dir", tmp_path, ROOT], check=True)
        (package,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("not a git checkout")
    target = tmp_path / "environment"
    venv.create(target, symlinks=True)
    (site,) = target.glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    install = [
        target / "bin" / "python",
        *pip[1:],
        "install",
        *alone,
        "--ignore-installed",
        package,
    ]
    subprocess.run(install, check=True, cwd=tmp_path)

    command = [target / "bin" / "lesionlens"]
    options = {
        "cwd": tmp_path,
        "env": os.environ,
        "check": True,
        "capture_output": True,
        "text": True,
    }
    assert subprocess.run([*command, "models"], **options).stdout.count(str(site)) == 3
    shutil.copy(dataset / "case000.jpg", tmp_path)
    subprocess.run([*command, "predict", "case000.jpg", "--out", "p.csv"], **options)
    assert pd.read_csv(tmp_path / "p.csv").shape == (1, 8)
    with serving(tmp_path / "home", command=command, cwd=tmp_path) as server:
        expect(visit(f"{server.url}/compare?panels=ect-bofm:cam").pictures()).to_have_count(2)
        visit(f"{server.url}/results?show=published").sees("87.65")
