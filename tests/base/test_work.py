import gc
import io

import pytest

from lsp_server.base.caching import lazy
from lsp_server.base.files import read_at
from lsp_server.base.work import Cancelled, checkpoint, collector_paused, on_checkpoint, with_deep_stack


def cancel():
    raise Cancelled


def test_cancelling_unwinds_the_hook_and_the_paused_collector():
    with pytest.raises(Cancelled), on_checkpoint(cancel), collector_paused():
        assert not gc.isenabled()
        checkpoint()
    checkpoint()
    assert gc.isenabled()


def test_a_lazy_property_is_computed_once_for_each_object():
    class Holder:
        @lazy
        def made(self):
            return object()

    holder = Holder()
    assert holder.made is holder.made is not Holder().made


def test_a_read_goes_on_when_the_system_returns_only_a_part():
    class Trickle(io.BytesIO):
        def read(self, size):
            return super().read(min(size, 2))

    assert read_at(Trickle(b"0123456789"), 1, 5) == b"12345"
    assert read_at(Trickle(b"0123456789"), 7, 5) == b"789"


def test_work_with_a_deep_stack_gives_its_result_and_can_be_cancelled():
    def depth(levels):
        checkpoint()
        return levels and depth(levels - 1) + 1

    assert with_deep_stack(lambda: depth(300)) == 300
    with pytest.raises(Cancelled), on_checkpoint(cancel):
        with_deep_stack(lambda: depth(300))
