"""How `diff` judges pinned memory."""

import pytest
from support import MIB, record_source, tool

JOB = """
    import sys, driver
    driver.start()
    driver.allocate(64 * driver.MIB)
    if size := int(sys.argv[1]):
        driver.make(driver.cuda.cuMemAllocHost_v2, size)
"""


@pytest.mark.parametrize(("size", "status"), [(4, 0), (8 * MIB, 1)])
def test_a_few_pinned_bytes_are_no_regression(tmp_path, size, status):
    folders = []
    for name, pinned in ("old", 0), ("new", size):
        (tmp_path / name).mkdir()
        folders.append(record_source(tmp_path / name, JOB, pinned).folder)
    assert tool("diff", *folders, status=None).returncode == status
