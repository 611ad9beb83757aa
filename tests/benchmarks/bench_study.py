"""A study whose figures are known beforehand."""

from surrogate_hub_benchmarks.study import Figure, Ours, Peer, Problem, Stopwatch, Study


def ours(scale, size, seed):
    with Stopwatch() as watch:
        repeats = [scale, scale * (seed + 1), 1e9]
    return {"error": repeats, "coverage": 0.9, "time": 2 + watch.seconds, "count": None}


def peer(scale, size, seed):
    return {"error": 3 * scale**2, "coverage": 0.5 + seed / 10, "time": 8.0 ** (seed + 1)}


STUDY = Study(
    problems=[
        Problem("one", "", 5, lambda size, seed: 1),
        Problem("read", "", 7, lambda size, seed, path: float(path.read_text()), files=("k.txt",)),
    ],
    methods={
        "mine": Ours(ours),
        "theirs": Peer(peer, requires=("scipy.special",), revision=1),
        "absent": Peer(peer, requires=("no_such_library",)),
        "broken": Peer(lambda *_: {"error": [1, float("nan"), 2]}),
    },
    figures={
        "error": Figure("error", pool="median"),
        "coverage": Figure("coverage", better=0.95, pool="mean"),
        "time": Figure("time (s)", is_time=True),
        "count": Figure("count"),
    },
)
