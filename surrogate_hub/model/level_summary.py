"""What a summary and a report say of the fidelities."""

from surrogate_hub.model.emulator import Emulator
from surrogate_hub.model.recipe import Recipe
from surrogate_hub.model.runs import Runs
from surrogate_hub.text import abridged

SLOPE = "slope on the level below"  # The row of the summary that a linked output has.


def level_sentences(recipe: Recipe, runs: Runs, emulator: Emulator) -> list[str]:
    if (fidelity := recipe.fidelity) is None:
        return []
    counts = [f"{len(each.x):,} runs" for each in runs.levels]
    if fidelity.costs:
        counts = [f"{n} that cost {cost:g}" for n, cost in zip(counts, fidelity.costs, strict=True)]
    levels = ", ".join(f"{name} ({n})" for name, n in zip(fidelity.levels, counts, strict=True))
    sentences = [
        f"Levels of {fidelity.name}: {levels}. Predictions and scores are of {fidelity.levels[-1]}."
    ]
    rows = emulator.summary()
    if alone := [each.name for each in recipe.quantities if SLOPE not in rows[each.columns[0]]]:
        sentences.append(f"The cheaper runs did not help for {abridged(alone)}, and were not used.")
    return sentences
