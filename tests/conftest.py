from importlib.util import find_spec
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.harness")

SHARED = Path(__file__).resolve().parents[2] / "shared"


def pytest_addoption(parser):
    parser.addoption(
        "--simulate-ops",
        action="store_true",
        help="run op rows on the simulator, which is slow; those that it lacks a kernel for skip",
    )


@pytest.fixture(scope="session")
def shared():
    """The folder of cases and vendor records beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("../shared is absent")
    return SHARED


@pytest.fixture(scope="session")
def vendor_kind():
    """What the vendor's variables select: its mock or its simulator. Tests never open a card."""
    from ttmlir_py.runtime.vendor.library import Kind, selected_kind

    if find_spec("ttnn") is None or selected_kind() is Kind.CARD:
        pytest.skip("needs the vendor's ttnn package, with its mock or simulator selected")
    return selected_kind()


@pytest.fixture(scope="session")
def vendor(vendor_kind):
    """The `SharedDevice` of this process."""
    from tools.shared_device import SharedDevice

    device = SharedDevice()
    yield device
    device.close()


@pytest.fixture(scope="session")
def simulate(vendor_kind):
    """Calls a function in a process of its own, and skips if the simulator lacks a kernel."""
    from tools.isolation import Ended, Worker

    def run(function, *arguments):
        try:
            return worker.run(function, *arguments)
        except Ended as ended:
            if ended.is_not_simulated:
                pytest.skip(f"not simulated: {ended}")
            raise

    worker = Worker()
    yield run
    worker.close()
