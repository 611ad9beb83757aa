import surrogate_hub as sh


@sh.hookimpl
def register_surrogates(register):
    register(
        "cubic",
        "surrogate_hub_cubic.model:Cubic",
        description="Bootstrap ensemble of ridge regressions, cubic in each input",
        capabilities=["saving"],
    )
