"""--steps."""

import os
from pathlib import Path

import pytest
from support import JOBS, PYTHON, record, record_source, tool, write_job

STEPS_JOBS = Path(__file__).with_name("steps_jobs.py")
CUT = """
    plain adversarial wrapped accumulated_and_scaled in_backward one_optimizer_in_backward
    new_optimizer_each_time after_work_on_the_host catches_everything keeps_what_it_catches
    exits_with_an_error in_a_thread replayed
""".split()  # noqa: SIM905

TRAINER = """
    import json, torch
    from transformers import Trainer, TrainerCallback, TrainingArguments

    class Model(torch.nn.Linear):
        def forward(self, x, labels):
            return {"loss": super().forward(x).sum()}

    class Events(TrainerCallback):
        def on_evaluate(self, args, state, control, **_):
            events.append(f"evaluate {state.global_step}")

        def on_save(self, args, state, control, **_):
            events.append(f"save {state.global_step}")

    events, data = [], [{"x": torch.ones(4), "labels": 0}] * 200
    for strategy in ("steps", "epoch", "no"):
        arguments = TrainingArguments(
            "out", per_device_train_batch_size=2, gradient_accumulation_steps=2, eval_strategy=strategy,
            save_strategy=strategy, eval_steps=100, save_steps=100, report_to=[],
        )
        trainer = Trainer(Model(4, 4), arguments, train_dataset=data, eval_dataset=data[:4])
        trainer.add_callback(Events())
        events.append(f"end {trainer.train().global_step}")
    print(json.dumps(events))
"""

LIGHTNING = """
    import json, lightning, torch

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.nets = torch.nn.ModuleList([torch.nn.Linear(4, 4), torch.nn.Linear(4, 4)])

        def training_step(self, x):
            return self.nets[0](x).sum()

        def validation_step(self, x):
            events.append(f"validate {self.global_step}")

        def on_save_checkpoint(self, _):
            events.append(f"save {self.global_step}")

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    class Manual(Module):
        automatic_optimization = False

        def training_step(self, x):
            for net, optimizer in zip(self.nets, self.optimizers()):
                self.manual_backward(net(x).sum())
                optimizer.step()

        def configure_optimizers(self):
            return [torch.optim.Adam(net.parameters()) for net in self.nets]

    events = []
    for module, options in [
        (Module(), dict(accumulate_grad_batches=2, min_epochs=2, check_val_every_n_epoch=5)), (Manual(), {})
    ]:
        trainer = lightning.Trainer(
            max_epochs=9, num_sanity_val_steps=0, logger=False, enable_progress_bar=False, **options
        )
        trainer.fit(module, *(torch.utils.data.DataLoader(torch.ones(count, 4)) for count in (50, 1)))
    print(json.dumps(events))
"""

ZERO = """
    import deepspeed, torch
    from small_model import SmallModel, batch

    model = SmallModel()
    optimizer = torch.optim.AdamW([{"params": part.parameters()} for part in model.children()])
    config = {
        "train_micro_batch_size_per_gpu": 2, "gradient_accumulation_steps": 2, "bf16": {"enabled": True},
        "zero_optimization": {"stage": 2, "reduce_bucket_size": 2**19},
    }
    engine, *_ = deepspeed.initialize(model=model, optimizer=optimizer, config=config)
    for _ in range(50):
        engine.backward(engine(batch()))
        engine.step()
        open(f"steps{engine.global_rank}.txt", "w").write(str(engine.global_steps))
"""


def shortcuts(recording):
    ((text,),) = recording.query("SELECT value FROM facts WHERE name = 'simulated_shortcuts'")
    return set(text.split()) & {"cut", "stopped"}


def by_job(stdout):
    printed = {}
    for line in stdout.splitlines():
        name, text = line.split(" ", 1)
        printed.setdefault(name, []).append(text)
    return printed


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("steps")
    names = [*CUT, "seldom", "ends_in_time", "untidy", "starts_a_slower_rank", "compiled"]
    return record(folder / "trace", PYTHON, STEPS_JOBS, *names, flags=["--steps", 3], cwd=folder)


@pytest.mark.parametrize("name", CUT)
def test_a_loop_ends_after_its_steps(jobs, name):
    assert by_job(jobs.stdout)[name] == ["step", "step", "step", "status 0"]


def test_an_optimizer_that_steps_seldom_gets_two_steps(jobs):
    assert by_job(jobs.stdout)["seldom"] == ["step"] * 10 + ["status 0"]


def test_every_trace_is_whole(jobs):
    processes = jobs.summary["processes"]
    assert [(one["ended"], one["exit_status"]) for one in processes] == [("exit", 0)] * (len(CUT) + 5)
    assert "Traceback" not in jobs.stderr


def test_a_job_that_ends_in_time_is_left_alone(jobs):
    assert by_job(jobs.stdout)["ends_in_time"] == ["step", "step", "step", "end", "status 0"]


def test_the_job_cleans_up_and_leaves_no_worker(jobs):
    workers, *rest = by_job(jobs.stdout)["untidy"]
    assert rest == ["step", "step", "step", "finally", "atexit", "status 0"]
    assert [os.path.exists(f"/proc/{pid}") for pid in workers.split()[1:]] == [False, False]
    assert (jobs.folder.parent / "log.txt").read_text() == "batch 0"


def test_a_rank_waits_for_those_that_it_started(jobs):
    assert by_job(jobs.stdout)["starts_a_slower_rank"][-1] == "status 0"
    assert "ended" in by_job(jobs.stdout)["starts_a_slower_rank"]


def test_compiled_steps_are_counted_and_keep_their_graphs_and_memory(jobs):
    uncut = tool("simulate", "16GiB", PYTHON, STEPS_JOBS, "compiled", env={"LENGTH": "3"})
    expected = by_job(uncut.stdout)["compiled"]
    expected.remove("end")
    assert by_job(jobs.stdout)["compiled"] == expected
    assert any(line.startswith("graph") for line in expected)


def test_trainer_is_told_to_stop_and_still_evaluates_and_saves(tmp_path):
    recording = record_source(tmp_path, TRAINER, flags=["--steps", 3], cwd=tmp_path)
    assert recording.printed == ["evaluate 3", "save 3", "end 3"] * 2 + ["end 3"]
    assert shortcuts(recording) == {"stopped"}


def test_lightning_is_told_to_stop_and_still_validates_and_saves(tmp_path):
    recording = record_source(tmp_path, LIGHTNING, flags=["--steps", 3], cwd=tmp_path)
    # Lightning counts each optimizer's steps.
    assert recording.printed == ["validate 3", "save 3", "validate 6", "save 6"]
    assert shortcuts(recording) == {"stopped"}


def test_ranks_under_zero_end_together(tmp_path):
    write_job(tmp_path, ZERO)
    launcher = [PYTHON, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", 2]
    env = {"PYTHONPATH": str(JOBS / "frameworks")}
    recording = record(
        tmp_path / "trace", *launcher, "job.py", gpus="2x16GiB", flags=["--steps", 3], cwd=tmp_path, env=env
    )
    assert [(tmp_path / f"steps{rank}.txt").read_text() for rank in (0, 1)] == ["3", "3"]
    assert recording.summary["job"]["complete"]
    next(recording.folder.glob("*.db")).unlink()
    assert shortcuts(recording) == {"cut"}
