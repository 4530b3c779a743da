class Error(RuntimeError):
    """gpumemtrace could not answer. The message names the cause."""
