"""The one-liners of bpftrace's tutorial run unchanged, and give its figures."""

import pytest

from harness import IN_VM, RELEASE, tutorial

pytestmark = [pytest.mark.kernel,
              pytest.mark.skipif(not IN_VM, reason="traces the whole machine: use make test-vm"),
              pytest.mark.skipif(RELEASE != (6, 1),
                                 reason="Debian 12's bpftrace is made for Debian 12's kernel")]


def test_figures_equal_bpftraces():
    figures = tutorial.compare()
    assert all(ours == theirs > 0 for ours, theirs in figures.values()), figures
