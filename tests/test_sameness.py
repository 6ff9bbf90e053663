"""The scripts differ in the algorithm and in nothing else."""

import ast
import difflib
import io
import re
import tokenize

import pytest
from helpers import ALGORITHMS, ROOT


def source(algorithm):
    return (ROOT / f"{algorithm}_continuous.py").read_text()


def below_docstring(algorithm):
    return source(algorithm).splitlines()[ast.parse(source(algorithm)).body[0].end_lineno :]


def hunks(old, new):
    """The changed lines of each hunk."""
    diff = "\n".join(list(difflib.unified_diff(below_docstring(old), below_docstring(new), n=0, lineterm=""))[2:])
    return [hunk.splitlines() for hunk in re.split(r"^@@.*\n", diff, flags=re.MULTILINE)[1:]]


def definitions(algorithm):
    text = source(algorithm)
    return {node.name: ast.get_source_segment(text, node) for node in ast.parse(text).body if hasattr(node, "name")}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_size(algorithm):
    text = source(algorithm)
    kinds = {tokenize.NAME, tokenize.NUMBER, tokenize.STRING, tokenize.OP}
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    assert len({token.start[0] for token in tokens if token.type in kinds and token.string[:3] != '"""'}) <= 335
    assert sum(len(line) > 100 for line in text.splitlines()) <= 25
    assert next(node.end_lineno for node in ast.parse(text).body if getattr(node, "name", "") == "train") <= 215
    assert not re.search(r"^(import|from) (re|traceback|threading)\b", text, re.MULTILINE)


def test_shared_definitions_are_identical():
    ddpg, td3, mme = map(definitions, ALGORITHMS)
    assert list(ddpg) == list(td3) == list(mme)
    assert {name for name in td3 if td3[name] != mme[name]} == {"Args", "target_value", "Agent"}
    assert {name for name in td3 if td3[name] != ddpg[name]} == {"Args", "target_value", "Agent", "train"}
    assert re.sub(r" *agent\.noise\[:\] = 0.*\n", "", ddpg["train"]) == td3["train"]


def test_the_readme_shows_the_whole_real_diff():
    diff = hunks("td3", "ddpg_mme")
    assert len(diff) <= 5 and sum(map(len, diff)) <= 20
    [shown] = re.findall(r"```diff\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert [line for line in shown.splitlines() if line.startswith(("+", "-"))] == sum(diff, [])


def test_ddpg_differs_from_td3_only_in_the_algorithm():
    ddpg, td3 = ({line.strip() for line in below_docstring(algorithm)} for algorithm in ("ddpg", "td3"))
    algorithm = 'noise|policy_frequency|next_action =|self.critics =|# eq. (8|10)|import Literal|eval_episodes", low'
    assert [line for line in ddpg ^ td3 if not re.search(algorithm, line)] == []
