import pytest


@pytest.fixture(params=["sklearn", "gpytorch", "gpjax", "hetgpy"])
def library(request):
    """The name of each library's backend."""
    pytest.importorskip(request.param)
    return request.param


@pytest.fixture(params=["gpytorch", "gpjax"])
def autodiff_library(request):
    """The name of each backend that has inducing-point models and devices."""
    pytest.importorskip(request.param)
    return request.param
