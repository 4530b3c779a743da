"""Steps that raise take nothing from what is known of those that succeed."""

from support import record_source


def test_gradients_are_told_after_the_first_step_that_succeeds(tmp_path):
    source = """
        import contextlib, torch

        model = torch.nn.Linear(4096, 4096, bias=False, device="cuda")
        optimizer = torch.optim.Adam(model.parameters())

        def closure():
            loss = model(torch.empty(64, 4096, device="cuda")).sum()
            if step < 3:
                raise FloatingPointError
            loss.backward()

        for step in range(4):
            with contextlib.suppress(FloatingPointError):
                optimizer.step(closure)
    """
    run = record_source(tmp_path, source)
    assert run.query("SELECT sum(bytes) FROM kinds WHERE kind = 'gradients'") == [(64 << 20,)]
