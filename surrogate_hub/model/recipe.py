"""What to fit, apart from any runs. Folds, learning curves and the loop fit from it again."""

from dataclasses import dataclass, replace

from surrogate_hub.model.encoding import Encoding
from surrogate_hub.model.options import Options


@dataclass(frozen=True)
class Recipe:
    """The arguments of `fit`, checked.

    Attributes:
        is_vector: Whether y was one-dimensional.
        options: Those of each output.
    """

    encoding: Encoding
    outputs: tuple[str, ...]
    is_vector: bool
    options: tuple[Options, ...]
    seed: int

    @property
    def backend(self) -> str:
        return self.options[0].backend

    @property
    def log_inputs(self) -> list[int]:
        """The inputs that were stated to be on the log scale."""
        return self.encoding.log_inputs

    def only(self, j: int) -> "Recipe":
        one = slice(j, j + 1)
        return replace(self, outputs=self.outputs[one], options=self.options[one], is_vector=True)
