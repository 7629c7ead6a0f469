"""Which fix belongs to which rule."""

from collections.abc import Mapping

from lsp_server.rewrite.fixes import declared_types, names, opsets, removal, reshape, structure
from lsp_server.rewrite.fixes.repair import Fixer

# Causes come before their effects, and what is about to be removed is not mended first.
FIXERS: Mapping[str, Fixer] = {
    "missing-opset-import": Fixer(opsets.add_import, "Add all missing opset imports"),
    "duplicate-tensor-name": Fixer(names.separate_definitions, "Make all tensor names unique"),
    "shadowed-tensor": Fixer(names.rename_inner_tensor, "Rename all tensors that hide outer ones"),
    "unsorted-nodes": Fixer(structure.sort_nodes, "Sort all nodes"),
    "outer-value-returned": Fixer(structure.return_a_copy, "Return all outer tensors through Identity"),
    "dead-node": Fixer(removal.remove_dead_node, "Remove all dead nodes", prunes=True),
    "unused-initializer": Fixer(removal.remove_initializer, "Remove all unused initializers"),
    "unused-function": Fixer(removal.remove_function, "Remove all unused functions"),
    "unused-input": Fixer(removal.remove_input, "Remove all unused inputs"),
    "initializer-as-input": Fixer(removal.unlist_initializers, "Drop all initializers from the inputs"),
    "duplicate-node-name": Fixer(names.number_nodes, "Make all node names unique"),
    "baked-size": Fixer(reshape.free_size, "Free all baked-in Reshape sizes", prunes=True, hides_others=True),
    "stale-value-info": Fixer(declared_types.refresh_value_info, "Refresh all stale shapes"),
    "declared-output-mismatch": Fixer(declared_types.refresh_output, "Correct all declared outputs"),
}
