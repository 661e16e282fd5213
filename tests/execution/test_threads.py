"""Chunks that run on this machine's threads."""

import pytest

from unitdelta.execution.local import map_chunks, using_cores


def test_outcomes_keep_their_order_and_few_chunks_start_ahead():
    started = []

    def chunks():
        for number in range(100):
            started.append(number)
            yield number

    with using_cores(2):
        outcomes = map_chunks(lambda number: -number, chunks(), 100, threads=True)
        assert next(outcomes) == 0
        assert len(started) < 10
        assert list(outcomes) == [-number for number in range(1, 100)]


@pytest.mark.parametrize("error", [ValueError, SystemExit])
def test_whatever_a_chunk_raises_reaches_the_caller(error):
    def work(number):
        if number == 5:
            raise error
        return number

    outcomes = []
    with using_cores(2), pytest.raises(error):
        outcomes.extend(map_chunks(work, range(20), 20, threads=True))
    assert outcomes == [0, 1, 2, 3, 4]
