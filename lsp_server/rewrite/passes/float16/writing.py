"""Carries out a plan: narrows weights, retypes tensors, and casts where the two dtypes meet."""

from collections import Counter
from collections.abc import Sequence

from onnx import NodeProto, TensorProto, helper

from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node, Use, Value
from lsp_server.model.index import Model
from lsp_server.model.protos import element_count, text_of
from lsp_server.model.sites import Part, Site
from lsp_server.rewrite.declarations import with_declared_dtype
from lsp_server.rewrite.drafting.facts import Facts
from lsp_server.rewrite.editor import Editor
from lsp_server.rewrite.passes.float16.operators import MEASURING, is_float32, is_widening, takes_either
from lsp_server.rewrite.passes.float16.planning import Plan
from lsp_server.rewrite.passes.float16.weights import narrowed

_MOST_ELEMENTS_STORED_TWICE = 1024
_SUFFIXES: dict[int, str] = {TensorProto.FLOAT: "float32", TensorProto.FLOAT16: "float16"}


class Conversion:
    def __init__(self, facts: Facts, plan: Plan) -> None:
        self.counts = Counter(node=len(plan.half))
        self.kept: dict[Value, str] = {}
        """The weights that float16 nodes read through a Cast, and why."""
        self._facts, self._plan = facts, plan
        self._editor = Editor(facts.model)
        self._reads: dict[Use, str] = {}
        self._outputs: dict[Value, str] = {}
        self._retyped: set[Value] = set()

    def apply(self) -> Model:
        for graph in self._facts.model.main.walk():
            for value in graph.values.values():
                checkpoint()
                if is_float32(self._facts, value):
                    self._convert(value)
        self._rewire()
        self._redeclare()
        return self._editor.finish()

    def _convert(self, value: Value) -> None:
        narrow = [use for use in value.uses if self._plan.wants_half(use)]
        wide = [use for use in value.uses if not self._plan.wants_half(use)]
        wide = [use for use in wide if not use.node.is_op(*MEASURING)]
        if self._plan.is_half(value):
            self._widen_for(value, [use for use in wide if not takes_either(self._facts, *use)])
        elif narrow:
            self._narrow_for(value, narrow, is_shared=bool(wide) or self._facts.must_keep_name(value))

    def _widen_for(self, value: Value, wide: Sequence[Use]) -> None:
        if self._facts.must_keep_name(value):
            name = self._outputs[value] = self._fresh(value, TensorProto.FLOAT16)
            self._cast(value, name, value.name, TensorProto.FLOAT, value.graph)
            self._reads |= {use: name for use in value.uses if self._plan.wants_half(use)}
            return
        self._retyped.add(value)
        self._cast_for(value, wide, TensorProto.FLOAT)

    def _narrow_for(self, value: Value, narrow: Sequence[Use], is_shared: bool) -> None:
        facts, node, stored = self._facts, value.producer, value.stored
        tensor = stored if isinstance(stored, TensorProto) and not facts.can_change(value) else None
        if tensor and not is_shared:
            self._editor.replace_stored(value, narrowed(facts.model, tensor))
            self._retyped.add(value)
            self.counts["weight"] += 1
            return
        if node and is_widening(facts, node) and all(use.node.graph is node.graph for use in narrow):
            name = node.input_names[0]
            if not is_shared and len(narrow) == len(value.uses):
                self._editor.remove_node(node)
        elif tensor and element_count(tensor.dims) <= _MOST_ELEMENTS_STORED_TWICE:
            name = self._fresh(value, TensorProto.FLOAT16)
            self._editor.add_initializer(value.graph, name, narrowed(facts.model, tensor))
            self.counts["weight"] += 1
        else:
            self._cast_for(value, narrow, TensorProto.FLOAT16)
            if stored is not None:
                self.kept[value] = _why_stored_wide(facts, value)
            return
        self._reads |= dict.fromkeys(narrow, name)

    def _cast_for(self, value: Value, uses: Sequence[Use], dtype: int) -> None:
        """Each graph gets its own Cast: onnxruntime may drop one that a subgraph still reads."""
        names: dict[Graph, str] = {}
        for use in uses:
            if (graph := use.node.graph) not in names:
                names[graph] = self._fresh(value, dtype)
                self._cast(value, value.name, names[graph], dtype, graph)
            self._reads[use] = names[graph]

    def _fresh(self, value: Value, dtype: int) -> str:
        return self._editor.fresh_name(f"{value.name}_{_SUFFIXES[dtype]}")

    def _cast(self, value: Value, source: str, result: str, dtype: int, graph: Graph) -> None:
        """It follows the node that makes `value`, in that node's scope."""
        maker, nodes = value.producer, graph.nodes
        stem = maker.name if maker and maker.name else value.name
        name = self._editor.fresh_node_name(f"{stem}_to_{_SUFFIXES[dtype]}")
        cast = helper.make_node("Cast", [source], [result], name, to=dtype)
        cast.metadata_props.extend(maker.proto.metadata_props if maker else ())
        place = maker.index + 1 if maker and maker.graph is graph else 0
        self._editor.add_nodes(graph, [cast], before=nodes[place] if place < len(nodes) else None)
        self.counts["cast"] += 1

    def _rewire(self) -> None:
        """The editor changes no attribute, so a node whose attribute sets its dtype is replaced."""
        remade = {node for node in self._plan.half if node.is_op("Cast", "ConstantOfShape")}
        for node in filter(remade.__contains__, self._plan.half):
            self._editor.replace_node(node, [self._remade(node)])
        for use, name in self._reads.items():
            if use.node not in remade:
                self._editor.set_input(use.node, use.slot, name)
        for value, name in self._outputs.items():
            if value.producer not in remade:
                self._editor.set_output(value, name)

    def _remade(self, node: Node) -> NodeProto:
        proto = NodeProto()
        proto.CopyFrom(node.proto)
        proto.input[0] = self._reads.get(Use(node, 0), node.input_names[0])
        if (result := node.outputs[0]) in self._outputs:
            proto.output[0] = self._outputs[result]
        if node.is_op("Cast"):
            next(each for each in proto.attribute if each.name == "to").i = TensorProto.FLOAT16
        else:
            fill = node.attribute("value") or helper.make_tensor("", TensorProto.FLOAT, [1], [0])
            del proto.attribute[:]
            proto.attribute.append(helper.make_attribute("value", narrowed(self._facts.model, fill)))
        return proto

    def _redeclare(self) -> None:
        for graph in self._facts.model.main.walk():
            for index, entry in enumerate(graph.proto.value_info):
                if graph.lookup(text_of(entry.name)) in self._retyped and entry.type.HasField("tensor_type"):
                    declared = with_declared_dtype(entry.type, TensorProto.FLOAT16)
                    self._editor.set_type(Site(graph.path, Part.VALUE_INFO, index), declared)


def _why_stored_wide(facts: Facts, value: Value) -> str:
    if facts.can_change(value):
        return "it is an input too, so a caller may override it. `check --unsafe-fixes` drops such inputs"
    return "it is also needed in float32" if isinstance(value.stored, TensorProto) else "it is sparse"
