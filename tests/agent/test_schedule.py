"""How often the agent looks at a job that runs for long."""

import json

from support import PYTHON, ROOT, execute


def due_among(calls, spacing, new_model_at):
    source = f"""
import json
from agent.observer import Schedule

schedule = Schedule(lambda: int(schedule.count >= {new_model_at}), {spacing})
print(json.dumps([call for call in range(1, {calls} + 1) if schedule.is_due()]))
"""
    return json.loads(execute(PYTHON, "-c", source, env={"PYTHONPATH": str(ROOT / "python")}).stdout)


def test_a_settled_job_is_looked_at_rarely_but_not_never():
    due = due_among(100_000, spacing=16, new_model_at=0)
    assert due[:3] == [1, 2, 3]
    assert 1 <= len([call for call in due if call > 64]) <= 3


def test_a_new_model_is_looked_at_soon():
    assert any(2000 <= call <= 2700 for call in due_among(3000, spacing=1000, new_model_at=2000))
