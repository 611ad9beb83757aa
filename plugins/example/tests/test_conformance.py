from surrogate_hub_conformance.testing import conformance_test

test_conformance = conformance_test("cubic")
