import io
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from engine.evaluation import papers
from engine.evaluation.report import figure, figure_or_noise
from engine.tables import figures_to_csv, to_latex


def test_an_exported_figure_is_three_numbers_and_text_stays_text():
    figures = [[-0.02, -0.05, 0.01], [1.0, 1.0, 1.0], [None] * 3]
    table = pd.DataFrame(
        {
            "": ["=1+1", "-2", "Süß"],
            "Case": ["007", "1.10", "3"],
            "AUC": map(figure, figures),
            "Gain": map(figure_or_noise, figures),
            "Published": ["77.98 ± 0.34", "-1.50", "–"],
        }
    )
    assert figures_to_csv(table, "=clinic").decode().split("\r\n") == [
        '\ufeff,Case,AUC,"AUC, low","AUC, high",Gain,"Gain, low","Gain, high","Gain, reading",'
        'Published,"Published, spread",Dataset',
        "'=1+1,007,-0.020,-0.050,0.010,-0.020,-0.050,0.010,within noise,77.98,0.34,'=clinic",
        "'-2,1.10,1.000,,,1.000,,,,-1.50,,'=clinic",
        "Süß,3,,,,,,,within noise,,,'=clinic",
        "",
    ]


@pytest.mark.parametrize("table", papers.TABLES, ids=lambda t: f"{t.paper}-{t.number}")
def test_published_figures_export_as_numbers(table):
    exported = pd.read_csv(io.BytesIO(figures_to_csv(table.read())))
    assert set(exported.select_dtypes(exclude=np.number)) <= {"Model", "Class"}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_latex_compiles_and_prints_what_the_table_says(tmp_path):
    cells = ["a<b>c|d", "[x] first", "*starred", r"50% & #1 _{}~^ \end", "Süß\n\n– 2 ± 1 × −3"]
    (tmp_path / "table.tex").write_bytes(to_latex(pd.DataFrame({"[%]": cells}), "my\n$data"))
    # The log then lists every glyph with its font.
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\showoutput"
        r"\begin{document}\input{table}\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "-draftmode", "paper"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    lines = (tmp_path / "paper.log").read_text("latin-1").splitlines()
    text = "".join(line[-1] for line in lines if "/cmr/m/n/10 " in line)
    maths = "".join(line[-1] for line in lines if "/cmm/m/it/10 " in line)
    assert "abcd[x]" in text and "*starred" in text and maths == "<>"
