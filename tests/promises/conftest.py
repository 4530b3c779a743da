import pytest
from support import JOBS, PREFIX, execute


@pytest.fixture(scope="session")
def hazards(tmp_path_factory):
    path = tmp_path_factory.mktemp("native") / "hazards"
    driver = PREFIX / "lib/gpumemtrace/simulator/driver/libcuda.so.1"
    execute("cc", "-g", JOBS / "hazards.c", driver, "-Wl,--allow-shlib-undefined", "-pthread", "-o", path)
    return path
