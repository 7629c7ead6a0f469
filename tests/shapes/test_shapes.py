"""What hover shows: each case states the types of its nodes."""

from lsp_server.model.index import Model
from lsp_server.shapes import infer, type_from_proto, type_to_proto
from tests.shapes.cases import check
from tests.shapes.oracle import build


def test_values_flow_through_the_older_exporters_expand():
    check("""
    net (float[batch, seq] x, float[1, 1, 8] token) => (float[batch, 1, 8] y)
    <int64[2] rest = {-1, -1}, int64[3] ones = {1, 1, 1}, int64 minus = {-1}>
    {
      rows = Shape <end = 1> (x)
      wanted = Concat <axis = 0> (rows, rest)
      is_kept = Equal (wanted, minus)
      sizes = Where (is_kept, ones, wanted)
      y = Expand (token, sizes)    # shape: float32[batch, 1, 8]
    }""")


def test_sizes_survive_a_trip_through_floats():
    check("""
    net (float[length] x) => (float[?] y, float[?] z) <float seven = {7}, float odd = {0.7}>
    {
      size = Shape (x)
      real = Cast <to = 1> (size)
      part = Div (real, seven)
      up = Ceil (part)
      windows = Cast <to = 7> (up)
      y = ConstantOfShape (windows)    # shape: float32[(length + 6) // 7]
      inexact = Mul (real, odd)
      whole = Cast <to = 7> (inexact)
      z = ConstantOfShape (whole)      # shape: float32[constantofshape_1]
    }""")


def test_the_older_spellings_of_arange_and_repeat_interleave():
    check("""
    net (float[n, 3] x) => (int64[1, n] places, float[n, ?] repeated)
    <int64[1] axis = {1}, int64 rank = {2}, int64[1] once = {1}>
    {
      rows = Shape <end = 1> (x)
      ones = ConstantOfShape <value = int64[1] {1}> (rows)
      places = NonZero (ones)       # shape: int64[1, n]
      choices = Concat <axis = 0> (once, rows)
      row = OneHot (axis, rank, choices)
      counts = Squeeze (row)
      repeated = Tile (x, counts)   # shape: float32[n, 3 * n]
    }""")


def test_nothing_is_guessed():
    check("""
    net (float[m] a, float[n] b) => (float[?] head, float[?] sum, float[] squeezed)
    <int64[1] start = {0}, int64[1] end = {512}>
    {
      head = Slice (a, start, end)    # shape: float32[min(m, 512)]
      sum = Add (a, b)                # shape: float32[max(m, n)]
      squeezed = Squeeze (a)          # shape: float32[...]
    }""")


def test_a_size_that_depends_on_data_is_named_for_its_node():
    document = check("""
    net (float[n] x) => (int64[?, 1] y)
    {
      [find] where = NonZero (x)    # shape: int64[1, nonzero_1]
      y = Transpose (where)         # shape: int64[nonzero_1, 1]
    }""")
    assert document.inference.dims == {"nonzero_1": "axis 1 of 'where', known only when NonZero 'find' runs"}


def test_any_declared_dim_gets_an_identifier():
    proto = build("net (float[a, b, c, d, e, ?, -1, past_plus_1] x) => (float[] y) { y = Relu (x) }")
    for dim, text in zip(
        proto.graph.input[0].type.tensor_type.shape.dim, ["past + 1", "min", "?", "?", "größe"], strict=False
    ):
        dim.dim_param = text
    model = Model(proto)
    inference = infer(model)
    shown = "float32[past_plus_1_1, min_1, x_dim2, x_dim3, größe, x_dim5, x_dim6, past_plus_1]"
    assert str(inference.type_of(model.main.outputs[0])) == shown
    assert inference.dims["past_plus_1_1"] == "the dim declared as 'past + 1'"
    assert infer(model, {"past + 1": 4, "x_dim5": 2}).type_of(model.main.outputs[0]).shape[::5] == (4, 2)


def test_given_sizes_are_independent_for_each_input():
    model = Model(
        build("net (float[n, 2] a, float[n, 2] b) => (float[?, 2] y) { y = Concat <axis = 0> (a, b) }")
    )
    assert (
        str(infer(model, inputs={"a": [3, 2], "b": [4, None]}).type_of(model.main.outputs[0]))
        == "float32[7, 2]"
    )
    assert str(infer(model, inputs={"a": [3, 2]}).type_of(model.main.outputs[0])) == "float32[n + 3, 2]"
    assert [finding.rule for finding in infer(model, inputs={"a": [3, 5]}).findings] == ["shape-mismatch"]


def test_an_unknown_operator_is_trusted_and_analysis_goes_on():
    check("""
    <ir_version: 10, opset_import: ["" : 18, "mine" : 1]>
    net (float[batch, 3] x) => (float[batch, 1] y) <float[2, 1] w = {1, 2}, float[batch, 5] h>
    {
      h = mine.Magic (x)    # shape: float32[batch, 5]
      y = MatMul (h, w)     # error: shape-mismatch "5 is not 2"
    }""")


def test_a_carried_value_that_changes_in_a_loop_keeps_only_what_always_holds():
    check("""
    net (float[2, 3] x, int64 count, bool go) => (float[?, 3] y, float[?, ?, 3] all)
    {
      y, all = Loop (count, go, x) <body = step (int64 i, bool on, rows) => (bool again, more, copy) {
        again = Identity (on)
        more = Concat <axis = 0> (rows, rows)
        copy = Identity (rows)
      }>
      last = Identity (y)        # shape: float32[loop_3, 3]
      stack = Identity (all)     # shape: float32[loop_1, loop_4, 3]
    }""")


def test_sequences_keep_their_items():
    check("""
    net (float[n, 5] x) => (float[n, 1] last) <int64 two = {2}, int64 three = {3}>
    {
      parts = SplitToSequence <axis = 1> (x, two)    # shape: sequence of float32[n, ?]
      last = SequenceAt (parts, two)                 # shape: float32[n, 1]
      whole = ConcatFromSequence <axis = 1> (parts)  # shape: float32[n, 5]
      maybe = Optional (whole)                       # shape: optional float32[n, 5]
      back = OptionalGetElement (maybe)              # shape: float32[n, 5]
      past = SequenceAt (parts, three)               # error: shape-mismatch "its length is 3"
    }""")


def test_each_call_of_a_function_gets_its_own_shapes():
    check("""
    <ir_version: 10, opset_import: ["" : 18, "local" : 1]>
    net (float[n, 3] x) => (float[?, 3] tall, float[n, 6] wide)
    {
      tall = local.twice (x)              # shape: float32[2 * n, 3]
      wide = local.twice <along = 1> (x)  # shape: float32[n, 6]
    }
    <domain: "local", opset_import: ["" : 18]>
    twice <along: int = 0> (a) => (b)
    {
      b = Concat <axis: int = @along> (a, a)    # shape: float32[?, ?]
    }""")


def test_older_opsets_take_attributes_in_the_place_of_inputs():
    check(
        """
    net (float[n, 1, 6, 6] x) => (float[n, 2, 12] y)
    {
      big = Upsample <scales = [1.0, 1.0, 2.0, 2.0]> (x)            # shape: float32[n, 1, 12, 12]
      flat = Squeeze <axes = [1]> (big)                             # shape: float32[n, 12, 12]
      padded = Pad <pads = [0, 1, 0, 0, 2, 0]> (flat)               # shape: float32[n, 15, 12]
      cut = Slice <starts = [1], ends = [-1], axes = [1]> (padded)  # shape: float32[n, 13, 12]
      y, at = TopK <k = 2, axis = 1> (cut)    # shape: float32[n, 2, 12] | int64[n, 2, 12]
    }""",
        opset=7,
    )


def test_types_convert_to_protos_and_back():
    proto = build(
        "net (seq(float[n, ?, 3]) a, optional(int64) b, map(string, float[]) c) => (y) { y = Relu (b) }"
    )
    for entry in proto.graph.input:
        assert type_to_proto(type_from_proto(entry.type)) == entry.type


def test_a_position_table_bounds_the_sequence_through_a_tile_a_shift_and_a_cast():
    source = """
    net (float[batch, seq] x, float[448, 4] table) => (float[batch, seq, 4] y)
    <int64 zero = {0}, int64 one = {1}, int64[1] front = {0}, int64[1] once = {1}, int32 offset = {2}>
    {
      sizes = Shape (x)
      length = Gather (sizes, one)
      places = Range (zero, length, one)
      row = Unsqueeze (places, front)
      count = Shape <end = 1> (x)
      repeats = Concat <axis = 0> (count, once)
      rows = Tile (row, repeats)
      narrow = Cast <to = 6> (rows)
      shifted = Add (narrow, offset)
      y = Gather (table, shifted)    %s
    }"""
    assert check(source % "").inference.conditions == {"seq": ["seq is at most 446"]}
    check(source % '# error: shape-mismatch "index 448 is out of range"', dims={"seq": 447})


def test_many_unrelated_sizes_broadcast_to_a_short_one():
    names = [f"x{index}" for index in range(300)]
    inputs = ", ".join(f"float[?, 4] {name}" for name in names)
    model = Model(build(f"net ({inputs}) => (y) {{ y = Sum ({', '.join(names)}) }}"))
    batch, width = infer(model).type_of(model.main.outputs[0]).shape
    assert (width, len(str(batch)) <= 120, "x299_dim0" in batch.names) == (4, True, True)


def test_shapes_flow_through_the_operators_of_a_fully_optimized_model():
    check("""
    <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1, "com.microsoft.nchwc" : 1]>
    net (float[n, 32, h, 8] x, float[16, 32, 3, 3] w, uint8[n, 6, 6, 3] q, uint8[5, 3, 1, 1] k,
      float s, uint8 z) => (float[n, ?, 6, 10] y, uint8[n, 3, 3, 5] pooled)
    {
      blocks = com.microsoft.nchwc.ReorderInput (x)    # shape: float32[n, 32, h, 8]
      c = com.microsoft.nchwc.Conv (blocks, w)         # shape: float32[n, 16, h - 2, 6]
      p = com.microsoft.nchwc.MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (c)
      u = com.microsoft.nchwc.Upsample <scales = [1, 1, 1, 2]> (p)
      y = com.microsoft.nchwc.ReorderOutput <channels = 10, channels_last = 1> (u)
      same = Neg (y)    # shape: float32[n, h // 2 - 1, 6, 10]
      last = com.microsoft.QLinearConv <channels_last = 1> (q, s, z, k, s, z, s, z)
      pooled = com.microsoft.NhwcMaxPool <kernel_shape = [2, 2], strides = [2, 2]> (last)
      again = Identity (pooled)    # shape: uint8[n, 3, 3, 5]
    }""")
