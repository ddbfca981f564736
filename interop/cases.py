"""The sectors that the reference seals for the tests."""

import pytest
from harness import Sealed

POREP = Sealed("porep", 5)
SNAP = Sealed("snap", 0)
WPOST = Sealed("wpost", 10)
WINNING = Sealed("winning", 0)

POREP_V1 = Sealed("porep", 0)
POREP_SYNTHETIC = Sealed("porep", 10)
POST_2K = [
    WINNING,
    *(
        Sealed("wpost", proof_type, options)
        for proof_type in (5, 10)
        for options in ("", "--sectors 1", "--partition-index 1")
    ),
]
POREP_8M = [Sealed("porep", 1), Sealed("porep", 6), Sealed("porep", 11, "--only-challenged")]
POST_8M = [Sealed("winning", 1), Sealed("wpost", 6), Sealed("wpost", 11)]


def full(*values: object) -> list[object]:
    """Test parameters that run only with --full."""
    return [pytest.param(value, marks=pytest.mark.full) for value in values]
