"""Which lines of a real PyTorch job are said to keep growing, and which are not."""

import pytest
from support import MIB, line_of, record_source

# One process runs every case in turn, because importing PyTorch takes longer than they do.
JOB = """
    import collections, random
    import torch

    def block(mib):
        return torch.empty(int(mib * 2**18), device="cuda")

    def work(rows=64):
        return model(torch.randn(rows, 512, device="cuda"))

    def leak_under_noise():
        sizes = random.Random(1)
        for _ in range(300):
            work(sizes.randrange(16, 4096))
            leaked.append(torch.empty(2**13, device="cuda"))  # leak_under_noise

    def graph_kept_by_a_sum():
        total = 0
        for _ in range(20):
            total = total + model(torch.randn(512, 512, device="cuda")).sum()  # graph_kept_by_a_sum

    def concatenation():
        total = block(0)
        for _ in range(60):
            total = torch.cat([total, torch.empty(2**17, device="cuda")])  # concatenation
        leaked.append(total)

    def bounded_buffer():
        recent = collections.deque(maxlen=30)
        for _ in range(100):
            work()
            recent.append(block(1))

    def cleared_each_epoch():
        for _ in range(3):
            kept = []
            for _ in range(30):
                work()
                kept.append(block(1))

    def buffers_made_at_the_start():
        keys, values = [], []
        for _ in range(32):
            keys.append(block(1))
            values.append(block(1))
        for _ in range(50):
            work()

    def inputs_sorted_by_length():
        for rows in range(256, 4096, 128):
            batch = torch.randn(rows, 512, device="cuda")
            with torch.no_grad():
                model(batch)

    def list_of_losses():
        return [work().sum().detach() for _ in range(3000)]

    def one_step_of_a_deep_model():
        deep = torch.nn.Sequential(*(torch.nn.Linear(1024, 1024) for _ in range(48))).cuda()
        deep(torch.randn(512, 1024, device="cuda")).sum().backward()
        torch.optim.Adam(deep.parameters()).step()

    def set_up_with_temporaries():
        weights = [torch.randn(512, 512, device="cuda") * 0.02 for _ in range(12)]
        for _ in range(50):
            work()

    def burst_in_one_step():
        for step in range(100):
            work()
            if step == 30:
                copies = [block(1) for _ in range(32)]

    def evaluate(batches):
        for _ in range(batches):
            work()
            leaked.append(torch.empty(2**19, device="cuda"))  # called_from_two_places

    def last_statement():
        return [block(1) for _ in range(12)]

    model = torch.nn.Sequential(torch.nn.Linear(512, 512), torch.nn.GELU(), torch.nn.Linear(512, 4)).cuda()
    leaked = []
    bounded_buffer()
    cleared_each_epoch()
    buffers_made_at_the_start()
    inputs_sorted_by_length()
    list_of_losses()
    one_step_of_a_deep_model()
    set_up_with_temporaries()
    burst_in_one_step()
    leak_under_noise()
    graph_kept_by_a_sum()
    concatenation()
    evaluate(10)
    evaluate(20)
    last_statement()
"""
RATES = {
    "leak_under_noise": MIB / 32,
    "graph_kept_by_a_sum": 3 * MIB,
    "concatenation": MIB / 2,
    "called_from_two_places": 2 * MIB,
}


def test_growing_lines(tmp_path):
    findings = record_source(tmp_path, JOB).summary["findings"]
    found = sorted((finding["locations"][0]["line"], finding["bytes_per_iteration"]) for finding in findings)
    assert found == [
        (line_of(tmp_path / "job.py", name), pytest.approx(rate, rel=0.1)) for name, rate in RATES.items()
    ]
    assert [finding["iterations"] for finding in findings if finding["bytes_per_iteration"] == 2 * MIB] == [
        30
    ]


WITHIN_ONE_CALL = """
    import sys
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM, LogitsProcessor

    class Recorder(LogitsProcessor):
        def __call__(self, tokens, scores):
            kept.append(scores.repeat(256, 1))  # generate
            return scores

    class Solver(torch.nn.Module):
        def __init__(self, steps=0):
            super().__init__()
            self.cell = torch.nn.Linear(512, 512, device="cuda").requires_grad_(False)
            for _ in range(steps):
                kept.append(self.cell(torch.randn(512, 512, device="cuda")))  # constructor

        def forward(self, state):
            for _ in range(40):
                state = self.cell(state).tanh()  # forward
                kept.append(state)

    def generate():
        config = LlamaConfig(
            vocab_size=1024, hidden_size=64, intermediate_size=64, num_hidden_layers=1, num_attention_heads=1
        )
        prompt = torch.ones(1, 4, dtype=torch.long, device="cuda")
        LlamaForCausalLM(config).cuda().generate(prompt, max_new_tokens=40, logits_processor=[Recorder()])

    def compiler():
        for number in range(12):
            table = torch.randn(512, 512, device="cuda")  # compiler
            torch.compile(eval("lambda x: x + 1"), backend=lambda graph, _, table=table: graph.forward)(table)

    def forward():
        Solver()(torch.randn(512, 512, device="cuda"))

    def constructor():
        Solver(40)

    kept = []
    globals()[sys.argv[1]]()
"""


@pytest.mark.parametrize("place", ["generate", "forward", "constructor", "compiler"])
def test_a_loop_within_one_call_can_leak_and_so_can_the_compiler(tmp_path, place):
    (leak,) = record_source(tmp_path, WITHIN_ONE_CALL, place).summary["findings"]
    assert (leak["verdict"], leak["bytes_per_iteration"]) == ("leak", pytest.approx(MIB, rel=0.05))
    assert leak["locations"][0]["line"] == line_of(tmp_path / "job.py", place)
    holder = leak["holders"][0]
    assert "compiler" in holder["traits"] if place == "compiler" else holder["path"] == "kept[*]"


THREADS = """
    import sys, threading, time
    import torch

    def work():
        for _ in range(20):
            with torch.no_grad():
                output = model(torch.empty(128, 256, device="cuda"))
            kept.append(output if sys.argv[1] == "leak" else None)
            time.sleep(0.001)
        together.wait()

    model, kept, together = torch.nn.Linear(256, 256, device="cuda"), [], threading.Barrier(64)
    threads = [threading.Thread(target=work) for _ in range(64)]
    for thread in threads:
        thread.start()
        time.sleep(0.01)
    for thread in threads:
        thread.join()
"""


@pytest.mark.parametrize("mode", ["leak", "clean"])
def test_what_each_thread_takes_once_is_no_leak_and_no_part_of_one(tmp_path, mode):
    summary = record_source(tmp_path, THREADS, mode).summary
    assert summary["unclear_growth"] == []
    assert [(leak["bytes_per_iteration"], leak["iterations"]) for leak in summary["findings"]] == (
        [(pytest.approx(MIB / 8, rel=0.05), pytest.approx(1280, rel=0.05))] if mode == "leak" else []
    )


def test_a_bare_loop_that_is_the_whole_job(tmp_path):
    source = "import driver; driver.start(); kept = [driver.allocate(2 * driver.MIB) for _ in range(25)]"
    (finding,) = record_source(tmp_path, source).summary["findings"]
    assert (finding["bytes_per_iteration"], finding["iterations"]) == (2 * MIB, 25)


ONLY_MODEL_CALLS = """
    import torch
    model, outputs = torch.nn.Linear(512, 4096).cuda(), []
    for batch in torch.empty(512, 512, device="cuda").expand(200, -1, -1):
        outputs.append(model(batch))  # grows
"""


def test_a_loop_of_nothing_but_model_calls(tmp_path):
    (finding,) = record_source(tmp_path, ONLY_MODEL_CALLS).summary["findings"]
    assert (finding["bytes_per_iteration"], finding["holders"][0]["path"]) == (8 * MIB, "outputs[*]")


def test_without_the_agent_it_may_be_one_call_and_is_not_called_a_leak(tmp_path):
    run = record_source(tmp_path, ONLY_MODEL_CALLS, env={"GPUMEMTRACE_AGENT": "0"})
    assert run.summary["findings"] == []
    (growth,) = run.summary["unclear_growth"]
    assert growth["locations"][0]["line"] == line_of(tmp_path / "job.py", "grows")
    assert growth["bytes"] == pytest.approx(1600 * MIB, rel=0.02)
    assert growth["shape"] == "maybe-one-call" and growth["headline"] in run.stderr


def test_garbage_is_a_leak_though_the_collector_ran_just_before_the_end(tmp_path):
    source = """
        import gc
        import torch

        gc.disable()
        for step in range(40):
            cycle = [torch.empty(2**20, device="cuda")]  # garbage
            cycle.append(cycle)
            if step == 37:
                gc.collect()
    """
    (finding,) = record_source(tmp_path, source).summary["findings"]
    assert finding["locations"][0]["line"] == line_of(tmp_path / "job.py", "garbage")
    assert (finding["verdict"], finding["bytes_per_iteration"]) == ("leak", 4 * MIB)


def test_copies_that_each_save_gives_back_are_a_spike_and_no_growth(tmp_path):
    source = """
        import io, torch

        class InFloat32:
            def __reduce__(self):
                copies = []
                for weight in model.parameters():
                    copies.append(weight.float())
                return int, (len(copies),)

        layers = [torch.nn.Linear(2048, 2048, bias=False, dtype=torch.bfloat16) for _ in range(32)]
        model = torch.nn.Sequential(*layers).cuda().requires_grad_(False)
        for step in range(1, 21):
            model(torch.randn(64, 2048, device="cuda", dtype=torch.bfloat16))
            if step % 10 == 0:
                torch.save(InFloat32(), io.BytesIO())
    """
    summary = record_source(tmp_path, source).summary
    assert summary["unclear_growth"] == []
    (spike,) = summary["findings"]
    assert (spike["verdict"], spike["locations"][0]["bytes"]) == ("spike", 512 * MIB)
