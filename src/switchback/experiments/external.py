"""A study that is frozen here, run elsewhere, and recorded from a table."""

from typing import Any, ClassVar

from pydantic import BaseModel

from switchback.experiments.own import Metrics, OwnExperiment
from switchback.model.document import Text
from switchback.model.experiment import Capacity, Site
from switchback.model.lock import Lock
from switchback.model.outcome import Stratum
from switchback.model.values import Strict


class ExternalBlock(Metrics):
    external: Text
    """What is run, and where, in enough words to tell it from your other experiments."""


class ExternalKeys(Strict):
    experiment: ExternalBlock


class ExternalExperiment(OwnExperiment, ExternalBlock):
    kind: str = "external"

    Keys: ClassVar[type[BaseModel]] = ExternalKeys
    is_run_here: ClassVar[bool] = False

    def setup(self, stratum: Stratum) -> Any:
        return ["external", self.external]

    def describe(self) -> list[tuple[str, str]]:
        return [("run elsewhere", self.external), *super().describe()]

    def cost(self, lock: Lock, site: Site, capacity: Capacity) -> str:
        return f"Nothing runs here. Freeze it, run it elsewhere, then `switchback record {lock.study} --table CSV`."
