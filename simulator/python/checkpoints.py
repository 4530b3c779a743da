"""Tells simulator/checkpoints/ which writes are a checkpoint's, and holds back pushes to the Hub.

This runs as every Python starts, so it imports nothing until it is needed.
"""

from __future__ import annotations

import posix  # `os` may be half imported

from .imports import after_import, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

HEAD_BYTES = 512  # as in store.h

# By package, the functions and methods that write nothing but a checkpoint. Other libraries call these,
# torch.save or safetensors.
SAVERS = {
    "accelerate": {"save_state", "save_model"},
    "deepspeed": {"save_checkpoint", "save_16bit_model"},
    "diffusers": {"save_pretrained", "save_config"},
    "huggingface_hub": {"save_pretrained", "save_torch_state_dict"},
    "peft": {"save_pretrained"},
    "sentence_transformers": {"save", "save_pretrained", "_save_checkpoint", "_save"},
    "torch.distributed.checkpoint": {"_save_state_dict", "_write_files_from_queue"},
    "transformers": {"save_pretrained", "save_model", "save_state", "_save_checkpoint", "create_model_card"},
}
SAVERS["transformers_modules"] = SAVERS["trl"] = SAVERS["transformers"]

# What each function that reaches the Hub is given to send. The Hub's other functions call these.
PUSHERS = {
    "create_commit": ["operations"],
    "preupload_lfs_files": ["additions"],
    "pipelined_upload": ["add_operations", "delete_operations"],
    "upload_large_folder": ["folder_path"],
    "batch_bucket_files": ["add"],
}
# These take checkpoints away from a repository.
DELETERS = {
    "delete_repo",
    "delete_branch",
    "delete_tag",
    "super_squash_history",
    "permanently_delete_lfs_files",
}
native_functions: dict[str, Any] = {}


def native(name: str, *arguments: object) -> int:
    if name not in native_functions:
        import ctypes

        native_functions[name] = ctypes.CDLL(None)[f"gpumemtrace_simulator_{name}"]
    return int(native_functions[name](*arguments))


def wrap_all(module: Any, names: Any, around: Callable[..., Any]) -> None:
    """Wraps the module's own functions of these names, and the plain methods of its own classes."""
    own = {
        name: value
        for name, value in vars(module).items()
        if type(value) is type(wrap) or issubclass(type(value), type)
    }
    for name, value in own.items():
        if value.__module__ != module.__name__:
            continue
        if type(value) is not type(wrap):
            for method in vars(value).keys() & names:
                if type(vars(value)[method]) is type(wrap):
                    wrap(value, method, around)
        elif name in names:
            wrap(module, name, around)


def saving(save: Any, /, *args: Any, **kwargs: Any) -> Any:
    native("begin_saving")
    try:
        return save(*args, **kwargs)
    finally:
        native("end_saving")


def torch_save(save: Any, /, *args: Any, **kwargs: Any) -> None:
    import io
    import os

    file = args[1] if len(args) > 1 else kwargs.get("f")
    try:
        descriptor = file.fileno()  # type: ignore[union-attr]
    except (AttributeError, OSError, ValueError):
        descriptor = -1
    error = native("redirect", descriptor) if type(descriptor) is int and descriptor >= 0 else 0
    if error:
        raise OSError(error, os.strerror(error))
    start = file.tell() if isinstance(file, io.BytesIO) else 0
    saving(save, *args, **kwargs)
    if isinstance(file, io.BytesIO):
        with file.getbuffer() as saved:
            note_made_up(bytes(saved[start : start + HEAD_BYTES]))


def note_made_up(head: bytes) -> None:
    native("note_made_up", head, len(head))


def serialize(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    saved = function(*args, **kwargs)
    note_made_up(bytes(saved[:HEAD_BYTES]))
    return saved


def serialize_file(function: Any, /, tensors: Any, filename: Any, *args: Any, **kwargs: Any) -> Any:
    """It renames by a bare system call, which no hook sees. So it is given the file's place in the store."""
    import os

    # The old one may be mapped, and so must not be truncated.
    if os.path.isfile(filename):
        saving(os.remove, filename)
    with saving(open, filename, "wb") as file:
        stored = os.readlink(f"/proc/self/fd/{file.fileno()}")
    return function(tensors, stored, *args, **kwargs)


def has_checkpoint(sent: Any) -> bool:
    """Of a path, bytes, an open file, an operation of a commit, or a list of these."""
    import os

    if isinstance(sent, list):
        return any(has_checkpoint(each[0] if isinstance(each, tuple) else each) for each in sent)
    if isinstance(sent, (str, os.PathLike)) and os.path.isdir(sent):
        folders = os.walk(os.fsdecode(sent))
        return has_checkpoint([os.path.join(top, name) for top, _, names in folders for name in names])
    if isinstance(sent, (str, os.PathLike)):
        return bool(native("is_checkpoint", os.fsencode(sent)))
    if isinstance(sent, bytes):
        return bool(native("is_made_up", sent[:HEAD_BYTES], len(sent[:HEAD_BYTES])))
    if hasattr(sent, "as_file"):
        if isinstance(sent.path_or_fileobj, str):
            return has_checkpoint(sent.path_or_fileobj)
        with sent.as_file() as file:
            return has_checkpoint(file.read(HEAD_BYTES))
    return False


def push(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    import inspect
    from concurrent.futures import Future

    from huggingface_hub import CommitInfo, CommitOperationAdd

    call = inspect.signature(function).bind(*args, **kwargs)
    given, sent = call.arguments, []
    for name in given.keys() & PUSHERS[function.__name__]:
        if name == "folder_path":
            sent.append(given[name])
        else:
            given[name] = list(given[name] or ())  # it may be an iterator
            sent += given[name]
    # What a commit deletes from a model, or copies over, cannot be looked at.
    takes_away = given.get("repo_type") in (None, "model") and any(
        hasattr(each, "path_in_repo") and not isinstance(each, CommitOperationAdd) for each in sent
    )
    if not takes_away and not has_checkpoint(sent):
        return function(*call.args, **call.kwargs)
    repository = given.get("repo_id") or given["bucket_id"]
    native("note_push", repository.encode())
    commit = None
    if "commit_message" in given:
        oid, full_name = "0" * 40, repository if "/" in repository else f"simulated/{repository}"
        from huggingface_hub.constants import ENDPOINT

        commit = CommitInfo(
            commit_url=f"{ENDPOINT}/{full_name}/commit/{oid}",
            commit_message=given["commit_message"],
            commit_description=given.get("commit_description") or "",
            oid=oid,
        )
    if not given.get("run_as_future"):
        return commit
    future: Future[Any] = Future()
    future.set_result(commit)
    return future


def delete(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    import inspect

    given = inspect.signature(function).bind(*args, **kwargs).arguments
    if given.get("repo_type") not in (None, "model"):
        return function(*args, **kwargs)
    native("note_push", given["repo_id"].encode())
    return None


def change_hub(module: Any) -> None:
    wrap_all(module, PUSHERS, push)
    wrap_all(module, DELETERS, delete)
    # huggingface_hub.create_commit and its kin are methods that were bound as the module ran.
    for name in vars(module).keys() & {*PUSHERS, *DELETERS} if "api" in vars(module) else ():
        setattr(module, name, getattr(module.api, name))


def change_safetensors(module: Any) -> None:
    for around in serialize, serialize_file:
        if around.__name__ in vars(module):
            wrap(module, around.__name__, around)


CHANGES: dict[str, Callable[[Any], None]] = {
    "torch.serialization": lambda module: wrap(module, "save", torch_save),
    "safetensors": change_safetensors,
    "huggingface_hub.hf_api": change_hub,
    "huggingface_hub._upload_pipeline": change_hub,
}


def change_for(name: str) -> Callable[[Any], None] | None:
    savers = next((names for package, names in SAVERS.items() if name.startswith(f"{package}.")), None)
    if name in CHANGES or savers is None:
        return CHANGES.get(name)
    return lambda module: wrap_all(module, savers, saving)


after_import(change_for)
# A job may download a snapshot before it imports PyTorch.
if posix.environ.get(b"GPUMEMTRACE_SIM_NO_WEIGHTS"):
    from . import weights  # noqa: F401
