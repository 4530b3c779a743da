"""The holder walk, on real PyTorch. One job, holder_cases.py, runs all the cases."""

from pathlib import Path

import pytest
from support import MIB, PYTHON, record, write_job

INSTALLED_PACKAGE = """
    _cache = {}

    class Pool:
        pass

    def remember(value):
        _cache[len(_cache)] = value
"""

# For each case, the blocks under each path and its #traits. {} stands for the case's own frame.
EXPECTED = {
    "slices": {"{}scores[*] #view": 4},
    "not_views": {"{}losses[*]": 2, "{}chunks[*]": 1, "{}whole": 1},
    "loop_variables": {"{}records[*].sample['image']": 2},
    "outer_frame": {"{}gathered.tensors": 1},
    "containers": {
        "{}slotted.value": 1,
        "{}samples[*].image": 2,
        "{}recent[*]": 1,
        "{}unique[*]": 1,
        "{}pair.value": 1,
        "{}waiting.queue[*]": 1,
        "{}keyed['best']": 1,
        "{}keyed[*]": 3,
        "{}many[*]": 20,
        "{}as_key.keys()[*]": 1,
        "{}local.scratch": 1,
    },
    "callables": {
        "{}remember > default: seen[*]": 1,
        "{}remember > default: named[*]": 1,
        "{}embed > cache[*] #bounded #cache": 2,
        "{}unbounded > cache[*] #cache": 1,
        "{}bound.__self__.state": 1,
        "{}later.args[*]": 1,
        "{}later.keywords['end']": 1,
    },
    "suspended": {"{}loader > batches(): staged": 1, "{}task > fetch(): reply": 1},
    "globals_and_classes": {
        "history[*]": 1,
        "Registry.entries[*]": 1,
        "installed_package._cache[*] #library": 1,
        "installed_package.Pool.spare #library": 1,
    },
    "other_thread": {"worker(): prefetched": 1},
    "abandoned_threads": {"upload(): staged #thread": 3, "threading.enumerate()[*].args[*] #thread": 1},
    "kept_by_the_interpreter": {
        "atexit[*].__self__.state #atexit": 2,
        "atexit[*].args[*] #atexit": 1,
        "atexit[*].kwargs['model'] #atexit": 1,
        "signal.getsignal(SIGUSR1).__self__.best #signal": 1,
        "weakref.finalize[*].args[*] #finalizer": 1,
        "contextvars.copy_context()[*]": 1,
    },
    "old_and_new": {"{}everything[*]": 5},
    "carried_state": {"{}state #graph": 5, "{}state": 1, "{}loss #graph": 1, "{}loss": 1},
    "among_data": {"{}data_set[*][*]": 1, "{}kept": 1},
    "state_on_an_object": {"{}cell.state #graph": 9, "{}output": 1, "{}scaled": 1},
    "also_in_a_library": {"installed_package.run.history[*] #library": 2},
    "misleading_types": {"{}outputs['out']": 1, "{}video.image": 1},
    "long_function_name": {"f" * 197 + "...": 1},
    "back_references": {"{}episode.features[*]": 2},
    "tracebacks": {
        "{}server.failures[*].__traceback__ > predict(): hidden #traceback": 2,
        "sys.exception().__traceback__ > predict(): hidden #traceback": 1,
        "sys.last_traceback > predict(): hidden #traceback": 1,
    },
    "chains": {
        "{}node.value": 1,
        "{}node.prev.value": 49,
        "{}link['value']": 1,
        "{}link['next'][*]['value']": 49,
        "{}cell[*]": 1,
        "{}cell[*][*]": 1,
        "{}cell[*][*][*]": 48,
    },
    "training": {
        "{}model.body[*].weight #module": 2,
        "{}model.body[*].weight.grad #module": 2,
        "{}model.body[*].bias #module": 2,
        "{}model.body[*].bias.grad #module": 2,
        "{}model.scale #module": 1,
        "{}optimizer.state[*] #optimizer": 8,
    },
    "sweep": {"{}kept[*].weight #module": 3},
    "hooks": {
        "{}model[*]._forward_hooks[*] > closure: captured[*] #closure #hook": 2,
        "{}weight._backward_hooks[*] > closure: mask #closure #hook": 1,
    },
    "summed_loss": {"{}total_loss #graph": 10, "{}total_loss": 1, "{}loss": 1},
    "custom_function": {"{}output #graph": 2},
    "unusual_tensors": {
        "{}wrapped.inner": 1,
        "{}storage": 1,
        "{}sparse": 2,
        "{}tagged": 1,
        "{}tagged._base.note": 1,
        "{}lazy": 1,
    },
    "watchful_objects": {
        "{}plain.value": 1,
        "{}mapping['value']": 1,
        "{}items[*]": 1,
        "{}keyed[*]": 1,
        "Watched.me #garbage": 1,
    },
    "garbage": {
        "Frame.tracker > Tracker.frame #garbage": 3,
        "retry(): last_error > KeyError.__traceback__ #garbage #traceback": 1,
    },
    "native_cycle": {"#graph #native-cycle": 8},
    "cycles_through_saved_outputs": {"#graph #native-cycle": 6},
    "temporary": {"#temporary": 3},
    "native": {"#native": 1},
    "many_blocks": {"{}kept[*].value": 5000},
    "changing_containers": {"{}busy[*]": 200},
}


@pytest.fixture(scope="module")
def walks(tmp_path_factory):
    packages = tmp_path_factory.mktemp("site-packages", numbered=False)
    write_job(packages, INSTALLED_PACKAGE, "installed_package.py")
    job = Path(__file__).with_name("holder_cases.py")
    return record(packages / "trace", PYTHON, job, env={"PYTHONPATH": str(packages)}).printed


@pytest.mark.parametrize("case", EXPECTED)
def test_paths_and_traits(walks, case):
    expected = {path.format(f"{case}(): "): count for path, count in EXPECTED[case].items()}
    assert walks[case]["holders"] == expected
    assert walks[case]["wanted"] == sum(expected.values())


def test_says_how_much_of_the_block_is_visible(walks):
    assert walks["slices"]["visible"] == [6]
    assert walks["outer_frame"]["visible"] == [MIB]
    assert walks["native"]["visible"] == [0]


def test_bounded_holders_have_their_size_when_full(walks):
    full = {path.partition(": ")[2]: size / MIB for path, size in walks["bounded"]["full"].items()}
    assert full == {
        "filling[*]": 12,
        "full[*]": 2,
        "by_layer[*][*]": 24,
        "replay[*].frames[*]": 6,
        "losses[*]": 4 * (2 * 32 * 64 * 4 + 512) / MIB,
        "waiting.queue[*]": 5,
        "stack.queue[*]": 3,
        "awaited._queue[*]": 7,
        "embed > cache[*]": 10,
        "derived[*]": 2,
        "derived.all[*]": 0,
    }


def test_a_bound_counts_only_if_it_limits_the_memory(walks):
    holders = {path.partition(": ")[2] for path in walks["not_bounded"]["holders"]}
    assert {"by_request[*][*]", "recent[*]", "linked[*].before.value", "states[*] #graph"} <= holders


def test_what_only_dead_variables_keep_is_unread(walks):
    walk = walks["left_over"]
    assert sum(walk["unread"].values()) == walk["wanted"] == 14, walk


def test_what_anything_may_still_use_is_not_unread(walks):
    assert walks["still_in_use"]["wanted"] == 13
    assert walks["still_in_use"]["unread"] == {}
    # In each, the graph is in use, and one tensor that it has not saved is not.
    assert walks["graph_on_the_value_stack"]["unread"] == {"graph_on_the_value_stack(): hidden": 1}
    assert walks["saved_for_the_running_backward"]["unread"] == {
        "saved_for_the_running_backward(): outputs.logits": 1
    }


def test_what_torch_compile_keeps_goes_with_a_reset(walks):
    assert walks["compiled"]["holders"] == {
        "__compiled_fn_* #compiler": 2,
        "compiled(): newest": 1,
        "torch._dynamo.eval_frame.cached_backends[*].compiler_fn.calibration #compiler #library": 1,
    }
    assert walks["compiled"]["left"] == 0


def test_long_paths_are_cut(walks):
    (path,) = walks["long_path"]["holders"]
    assert path.startswith("long_path(): deep.level99.level98.") and path.endswith("...")
    assert len(path) == 200


@pytest.mark.parametrize(
    ("case", "behind_hooks"), [("saved_tensor_hooks", 2), ("saved_tensor_hooks_of_older_torch", 1)]
)
def test_saved_tensors_are_found_without_unpacking_them(walks, case, behind_hooks):
    expected = {"plain": 2, "offloaded": 1, "packed": behind_hooks, "recomputed": behind_hooks}
    holders = walks[case]["holders"]
    assert {name: holders[f"with_saved_tensor_hooks(): {name} #graph"] for name in expected} == expected
    assert walks[case]["ran"] == []


def test_what_a_running_backward_pass_has_saved_gets_no_holder(walks):
    walk = walks["during_backward"]
    in_graphs = {path: count for path, count in walk["holders"].items() if "#graph" in path}
    assert in_graphs == {"during_backward(): stale #graph": 2, "during_backward(): loss #graph": 1}
    assert (walk["wanted"], sum(walk["holders"].values())) == (7, 6)
    assert walk["unread"] == {"during_backward(): stale": 3}


def test_no_walk_disturbs_the_job(walks):
    for case, walk in walks.items():
        assert (walk["ran"], walk["warnings"], walk["allocations"], walk["repeated"]) == ([], [], 0, 0), case
        # Free lists take up a little. A collection is due at 700.
        assert walk["gc_count"] < 200, case


def test_the_jobs_finalizers_never_run_while_other_threads_are_kept_waiting(walks):
    assert walks["collection_is_due"]["intervals_at_collections"] == [pytest.approx(0.005)]


def test_no_life_is_shortened_or_extended(walks):
    assert walks["garbage"]["uncollected"] == 3
    assert walks["lifetime"]["wanted"] == 5
    assert walks["lifetime"]["left"] == 0


def test_a_search_without_the_time_names_no_holder(walks):
    assert (walks["out_of_time"]["wanted"], walks["out_of_time"]["holders"]) == (2000, {})
