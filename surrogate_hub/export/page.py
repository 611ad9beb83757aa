"""A description as one HTML page, whose script carries out the steps."""

from base64 import b64encode
from typing import Any

import numpy as np

from surrogate_hub.export.description import Description
from surrogate_hub.export.graph import Step, require_size, schedule
from surrogate_hub.export.templates import rendered

_MOST_NUMBERS = 25_000_000  # They make 270 MB of text.


def page(description: Description, name: str, uncertainty: bool) -> bytes:
    in_fields = {j for _, columns, _ in description.fields for j in columns.tolist()}
    scalars = ((output, np.array([j]), ()) for j, output in enumerate(description.outputs))
    shown = [*(each for each in scalars if each[1].item() not in in_fields), *description.fields]
    views = [description.results(columns) for _, columns, _ in shown]
    # The page factorises each K itself, which takes the n sites and not n^2 numbers.
    forms = {
        step: Step("form", (own.cross, own.at), 1, np.column_stack([own.sites, own.noise]).T)
        for step, own in description.graph.forms.items()
    }
    parts = 3 if uncertainty else 1
    exact = [step for view in views for step in (view.median, view.lower, view.upper)[:parts]]
    results = description.graph.substituted(exact, forms)
    wanted = [results[first : first + parts] for first in range(0, len(results), parts)]
    steps = schedule([description.status, *results])
    require_size(steps, _MOST_NUMBERS, "a page")
    places = {step: place for place, step in enumerate(steps)}
    # Each matrix is stored by column, which is the order that a product reads it in.
    arrays = [np.ravel([] if step.data is None else step.data.T).astype("<f8") for step in steps]
    model: dict[str, Any] = {
        "inputs": [each._asdict() for each in description.inputs],
        "steps": [
            [step.operation, step.width, [places[each] for each in step.arguments], len(array)]
            for step, array in zip(steps, arrays, strict=True)
        ],
        "numbers": b64encode(np.concatenate(arrays).tobytes()).decode(),
        "status": places[description.status],
        "views": [
            {
                "name": label,
                "shape": shape,
                "ends": [description.outputs[j] for j in columns[[0, -1]]],
                "results": [places[step] for step in own],
            }
            for (label, columns, shape), own in zip(shown, wanted, strict=True)
        ],
    }
    return rendered("page.html", {}, name=name, model=model, uncertainty=uncertainty)
