"""The one-liners of bpftrace's tutorial run unchanged, and give its figures."""

import os

import pytest

from harness import IN_VM, tutorial

pytestmark = [pytest.mark.kernel,
              pytest.mark.skipif(not IN_VM, reason="traces the whole machine: use make test-vm"),
              pytest.mark.skipif(not os.uname().release.startswith("6.1."),
                                 reason="Debian 12's bpftrace is made for Debian 12's kernel")]


def test_figures_equal_bpftraces():
    figures = tutorial.compare()
    assert all(ours == theirs > 0 for ours, theirs in figures.values()), figures
