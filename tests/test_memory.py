import numpy as np

from movestate.common.memory import reusing_memory, temporary


def test_temporaries_are_reused_between_blocks_but_never_overlap_within_one():
    rounds = []
    for _ in range(3):
        with reusing_memory():
            outer = temporary((50, 2), 1)
            with reusing_memory():
                inner = temporary((70,), 2)
            later = temporary((30,), 3)
            assert (outer == 1).all()
            assert not np.shares_memory(outer, inner)
            assert not np.shares_memory(outer, later)
            rounds.append(outer)
    assert np.shares_memory(rounds[1], rounds[2])
    assert not np.shares_memory(rounds[2], temporary((50, 2)))
