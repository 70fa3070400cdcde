"""Why a claim got its verdict."""

from switchback.judge import verdicts
from switchback.judge.table import Table
from switchback.model import wording
from switchback.model.explanation import Explanation


def explain(table: Table, name: str) -> Explanation:
    claim = verdicts.judge_claim(table, name)
    return Explanation(sentence=f"{claim.verdict.capitalize()}: {wording.result(claim)}.", header=[], rows=[])
