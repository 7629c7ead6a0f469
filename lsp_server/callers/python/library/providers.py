"""The execution providers that a session is given."""

from lsp_server.callers.call_sites import Given, ProviderChoice
from lsp_server.callers.python.library.call import Invocation
from lsp_server.callers.python.recording import described
from lsp_server.callers.python.values import NONE, Argument, Number


def note_session(call: Invocation) -> None:
    flag = call.keywords.get("enable_fallback")
    is_off = flag is not None and isinstance(flag.value, Number) and flag.value.value == 0
    note_choice(call, 2, falls_back=not is_off)


def note_choice(call: Invocation, first: int, falls_back: bool) -> None:
    """`first` is the place of the providers among the arguments. Their options follow."""
    if call.machine.is_muted:
        return
    call.machine.trace.provider_choices.append(
        ProviderChoice(
            _given(call.argument(first, "providers")),
            _given(call.argument(first + 1, "provider_options")),
            # The constructor takes any keyword, and passes over those that it does not know.
            _given(call.keywords.get("provider") or call.keywords.get("execution_providers")),
            falls_back,
        )
    )


def _given(argument: Argument | None) -> Given | None:
    return described(*argument) if argument and argument.value is not NONE else None
