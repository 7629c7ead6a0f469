"""The module that each unit is drawn in."""

from lsp_server.base.work import checkpoint
from lsp_server.draw.flow import Unit, is_aside
from lsp_server.model.modules import module_path

_DEEPEST_MODULE = 12

Scope = tuple[str, ...]


def scopes_of(units: list[Unit]) -> dict[Unit, Scope]:
    """Each node's module. A node that a later tool put between two nodes of one module joins that module."""
    scopes = {}
    for unit in units:
        checkpoint()
        scopes[unit] = module_path(unit.node)[:_DEEPEST_MODULE] if unit.node else ()
    strays = [unit for unit in units if not scopes[unit] and not unit.name.startswith("/")]
    if len(strays) == len(units):
        return scopes
    above, below = dict(scopes), dict(scopes)
    for unit in strays:
        checkpoint()
        above[unit] = common_scope([above[source] for source in _feeding(unit)])
    for unit in reversed(strays):
        checkpoint()
        below[unit] = common_scope([below.get(link.target, ()) for link in unit.outgoing])
        if _feeding(unit):
            scopes[unit] = common_scope([above[unit], below[unit]])
        else:
            scopes[unit] = common_scope([scopes.get(link.target, ()) for link in unit.outgoing])
    return scopes


def _feeding(unit: Unit) -> list[Unit]:
    """The nodes before it. One that only prepares a weight follows its readers, and leads none."""
    return [link.source for link in unit.incoming if link.source.node and not is_aside(link)]


def common_scope(scopes: list[Scope]) -> Scope:
    first, last = min(scopes, default=()), max(scopes, default=())
    length = next((at for at, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), len(first))
    return first[:length]


def adopt_fused(scopes: dict[Unit, Scope]) -> None:
    """A runtime's fused operator that has lost its name joins the module from which all its inputs come."""
    for unit, scope in scopes.items():
        if not scope and unit.node and unit.node.domain == "com.microsoft" and len(unit.incoming) > 1:
            checkpoint()
            scopes[unit] = common_scope([scopes.get(link.source, ()) for link in unit.incoming])
