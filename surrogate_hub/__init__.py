from surrogate_hub.errors import BackendError, SurrogateError, SurrogateWarning

__all__ = ["BackendError", "SurrogateError", "SurrogateWarning"]
