"""Each library's hangs are explained, whether it takes its locks at once or late."""

import pytest

from generated_hangs import COLLECTIVES, LOCK_HELD, explained, generate


@pytest.mark.parametrize("why", [COLLECTIVES, LOCK_HELD])
def test_a_planted_mismatch(runtime, tmp_path, why):
    if runtime.name.startswith("aarch64"):
        pytest.skip("it runs only test/programs under the emulator")
    planted = generate(runtime.api, 3, why)
    _, finding = explained(runtime, tmp_path, planted)
    assert (finding.evidence["why"], finding.pes) == (why, (planted.odd,)), (planted, finding.message)
