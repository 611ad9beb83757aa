"""The whole suite, on every registered backend."""

import pytest
from conformance.sound_models import BaggedNetworks
from surrogate_hub_conformance.testing import conformance_test

import surrogate_hub as sh

for name, info in sh.backends().items():
    # A broken plugin is not "installed" either, but must fail.
    absent = not info.installed and info.problem is None
    skip = pytest.mark.skipif(absent, reason=f"{name} is not installed: {info.install}")
    globals()[f"test_{name}"] = skip(conformance_test(name))

test_an_unregistered_class = conformance_test(BaggedNetworks)
