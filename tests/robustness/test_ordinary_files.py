"""Every command that reads a table gives the same result, however the table was saved."""

import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from surrogate_hub.cli import main

rng = np.random.default_rng(0)
RUNS = pd.DataFrame(
    {
        "load (N)": rng.uniform(900, 4200, 12).round(2),
        "offset": rng.uniform(-1, 2, 12).round(3),
        "métal": ["steel", "brass"] * 6,
    }
)
RUNS["stress"] = (RUNS["load (N)"] * (1 + RUNS["offset"] ** 2) / 100).round(4)

QUICK = "-y stress --backend numpy"
SPACE = "--bounds 'load (N)=900:4200' --bounds offset=-1:2 --bounds métal=brass,steel"
COMMANDS = {
    "fit": f"fit {{}} --hyperparameters {QUICK} --no-validate",
    "fit --test": f"fit clean.csv {QUICK} --test {{}}",
    "predict": "predict model.npz {}",
    "compare": f"compare {{}} {QUICK}",
    "design --extend": f"design {SPACE} -n 2 --extend {{}}",
    "suggest": f"suggest {{}} {QUICK} --goal minimize",
    "suggest --pending": "suggest model.npz --goal minimize --pending {}",
}


def write_variants():
    RUNS.to_csv("clean.csv", index=False)
    RUNS.to_csv("european.csv", sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n")
    header, *rows = RUNS.to_csv(sep="\t", index=False).splitlines()
    lines = ["Runs of May", "", header, "[N]\t[mm]\t\t[MPa]", *rows, "", "Exported by Kim"]
    with open("annotated.tsv", "w", encoding="utf-8") as file:
        file.write("\n".join(lines))
    with pd.ExcelWriter("typed.xlsx") as book:
        pd.DataFrame({"Notes": ["See the next sheet"]}).to_excel(book, sheet_name="About")
        as_text = RUNS.assign(offset=RUNS["offset"].map(" {} ".format))
        as_text.to_excel(book, sheet_name="Runs", startrow=3, startcol=2, index=False)
    return ["european.csv", "annotated.tsv", "typed.xlsx"]


def result_of(line):
    result = CliRunner().invoke(main, line, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    if line.startswith("compare"):
        return re.sub(r"\S+ +best", "", result.stdout).split()  # Less the time taken.
    return re.sub(r"rows are [\d, ]+", "", result.stdout)  # Each file numbers its own rows.


@pytest.mark.parametrize("command", COMMANDS)
def test_every_way_of_saving_gives_the_same_result(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variants = write_variants()
    result_of(f"fit clean.csv {QUICK} --no-validate --save model.npz")
    expected = result_of(COMMANDS[command].format("clean.csv"))
    assert re.search(r"\d\.\d", str(expected))
    for name in variants:
        assert result_of(COMMANDS[command].format(name)) == expected, name
