"""Sizes are read and written as the command does."""

import pytest
from gpumemtrace.words import parse_size, size_text
from support import shown_sizes


@pytest.mark.parametrize(
    ("text", "size"),
    [("24GiB", 24 << 30), ("24 GB", 24 * 10**9), ("24g", 24 << 30), (" 1.5 mib ", 3 << 19), ("512", 512)],
)
def test_sizes_as_people_type_them(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["", "GiB", "-1g", "2 GiB!", True])
def test_other_values_are_refused(text):
    with pytest.raises(ValueError, match="not a size"):
        parse_size(text)


def test_sizes_are_shown_as_by_the_command():
    assert [(size, size_text(size)) for size, _ in shown_sizes()] == shown_sizes()
