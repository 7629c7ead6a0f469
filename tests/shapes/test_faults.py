"""What is reported, where, and how severely."""

import pytest

from lsp_server.model.index import Model
from lsp_server.shapes import infer
from tests.shapes.cases import check
from tests.shapes.oracle import build, errors_of, run


def test_a_mismatch_is_reported_once_and_links_to_where_each_size_arose():
    document = check("""
    net (float[batch, 2] x) => (float[batch, 7] y)
    <float[2, 3] first = {1, 2, 3, 4, 5, 6}, float[2, 1] second = {1, 2}>
    {
      wide = MatMul (x, first)
      hidden = Relu (wide)
      [head] out = MatMul (hidden, second)    # error: shape-mismatch
      y = Add (out, hidden)
    }""")
    (finding,) = document.inference.findings
    assert (
        finding.message
        == "MatMul 'head' cannot multiply 'hidden' float32[batch, 3] by 'second' float32[2, 1]: 3 is not 2"
    )
    assert [note.message for note in finding.notes] == [
        "'hidden' gets the size 3 from the stored tensor 'first' float32[2, 3]",
        "The stored tensor 'second' is float32[2, 1]",
    ]


def test_a_wrong_size_that_returns_by_a_residual_path_is_reported_once():
    check("""
    net (float[n, 3] x, float[2, 2] w, float[5] bias) => (float[n, 2] y, float[n, 2] z, float[n, 2] apart)
    {
      hidden = MatMul (x, w)      # error: shape-mismatch "3 is not 2"
      projected = Gemm (hidden, w)
      y = Add (x, projected)
      z = Add (projected, bias)   # error: shape-mismatch "2 is not 5"
      apart = MatMul (x, w)       # error: shape-mismatch "3 is not 2"
    }""")


@pytest.mark.parametrize(
    ("inputs", "nodes", "reason"),
    [
        (
            "float[n, 12] x",
            "s = Shape <end = 1> (x)  t = Concat <axis = 0> (s, two)  y = Reshape (x, t)",
            "elements",
        ),
        ("float[n, 3] x", "y = Gather <axis = 1> (x, three)", "index 3 is out of range for size 3"),
        ("float[n, 3] x", "y = Softmax <axis = 2> (x)", "the axes run from -2 to 1"),
        ("float[n, 3] x", "y = ReduceSum (x, three)", "the axes run from -2 to 1"),
        ("float[n, 3, 4] x", "y = Squeeze (x, two)", "4 is not 1"),
        ("float[n, 3] x", "y = Transpose <perm = [0, 2, 1]> (x)", "it has 2 axes"),
        ("float[n, 2] x", "y, i = TopK (x, three)", "top 3"),
        ("float[n, 3] x", "y = Tile (x, two)", "2 axes need as many counts"),
        ("float[n, 3] x", "y = Pad (x, two)", "two numbers for each of 2 axes"),
        ("float[n, 3] x, float[n] z", "y = Concat <axis = 0> (x, z)", "one has 2 axes and the other 1"),
        ("float[n, 5] x", "s = Concat <axis = 0> (two, two)  y, z = Split <axis = 1> (x, s)", "add up to 4"),
        ("float[n, 1, 2] x, float[1, 1, 3] w", "y = Conv (x, w)", "the kernel spans 3"),
        ("float[n, 1, 8] x, float[1, 1, 3] w", "y = Conv <strides = [1, 1]> (x, w)", "it needs 1 number"),
        ("float[n, 6, 2, 2] x", "y = DepthToSpace <blocksize = 2> (x)", "6 is not a multiple of 4"),
        ("float[n, 3] x, float[4, n] z", 'y = Einsum <equation = "ij,jk"> (x, z)', "3 is not 4"),
        ("float[n, 3] x", "y = Gather (x, x)", "must be int32 or int64"),
        ("float[n] x", "y = Mod (x, x)", "floats need fmod = 1"),
        (
            "float[n, 3] x, float[n, 4] z",
            "s = SequenceConstruct (x, z)  y = ConcatFromSequence <axis = 0> (s)",
            "3 is not 4",
        ),
        (
            "float[n, 2] x, float[2] w",
            "y, mean, variance = BatchNormalization (x, w, w, w, w)",
            "training_mode",
        ),
        (
            "float[1, n, 4] x, float[1, 1, n] z",
            "t = Constant <value_float = 50.0> ()  y = NonMaxSuppression (x, z, two, t)",
            "50 is not between 0 and 1",
        ),
        (
            "float[3, n, 2] x, float[1, 6, 2] w",
            'y = GRU <hidden_size = 2, activations = ["Relu"]> (x, w, w)',
            "needs 2 for each direction",
        ),
        ("int64[n] x", "y = Sqrt (x)", "must be float16"),
    ],
)
def test_a_fault_that_onnxruntime_confirms_is_an_error(inputs, nodes, reason):
    proto = build(f"net ({inputs}) => (y) <int64[1] two = {{2}}, int64[1] three = {{3}}> {{ {nodes} }}")
    (message,) = errors_of(infer(Model(proto)))
    assert reason in message
    assert all(isinstance(run(proto, {"n": size}), Exception) for size in (1, 2, 3))


@pytest.mark.parametrize(
    ("inputs", "nodes", "condition", "working"),
    [
        ("float[n, 4] x, float[1, 2] w_token", "y = Concat <axis = 1> (x, w_token)", "n is 1", {1}),
        ("float[n, 4] x", "y = Squeeze (x, zero)", "n is 1", {1}),
        (
            "float[n, 4] x, float[8, 2] w_head",
            "f = Flatten <axis = 0> (x)  y = MatMul (f, w_head)",
            "n is 2",
            {2},
        ),
        ("float[n] x, float[1] w_token", "c = Concat <axis = 0> (w_token, x)  y = Add (c, x)", "n is 1", {1}),
        (
            "float[n, 4] x",
            "a, b, c = Split <num_outputs = 3> (x)  y = Squeeze (a, zero)  z = Squeeze (c, zero)",
            "n is 3",
            {3},
        ),
        ("float[2, n] x, float[2, 5] w_mask", "y = Add (x, w_mask)", "n is 5", {1, 5}),
        (
            "float[3, n, 2] x, float[1, 1, 2] w_in, float[1, 1, 1] w_state, float[1, 4, 1] w_start",
            "y = RNN <hidden_size = 1> (x, w_in, w_state, , , w_start)",
            "n is 4",
            {4},
        ),
    ],
)
def test_a_baked_size_names_the_size_that_works(inputs, nodes, condition, working):
    proto = build(f"net ({inputs}) => (y) <int64[1] zero = {{0}}> {{ {nodes} }}")
    inference = infer(Model(proto))
    assert [(f.rule, f.severity, condition in f.message) for f in inference.findings] == [
        ("baked-size", "warning", True)
    ]
    assert inference.conditions == {"n": [condition]}
    assert {size for size in range(1, 9) if isinstance(run(proto, {"n": size}), dict)} == working


def test_a_sum_does_not_broadcast_at_opset_7():
    proto = build("net (float[2, 3] x, float[3] z) => (y) { y = Sum (x, z) }", opset=7)
    assert isinstance(run(proto, {}), Exception)
    assert "it must be [2, 3]" in errors_of(infer(Model(proto)))[0]


def test_a_reshape_can_bake_several_dims():
    check("""
    net (float[batch, seq, 4] x, float[m, n, 4] z)
      => (float[2, 7, 2, 2] heads, float[6, 4] rows, float[2, 28] again)
    <int64[4] split = {2, 7, 2, 2}, int64[2] flat = {6, 4}, int64[2] merged = {2, 28}>
    {
      heads = Reshape (x, split)    # warning: baked-size "only when batch is 2 and seq is 7"
      again = Reshape (x, merged)
      rows = Reshape (z, flat)      # warning: baked-size "only when m * n is 6"
    }""")


def test_a_baked_size_comes_first_in_its_message_and_the_notes_lead_to_the_constant():
    (finding,) = check("""
    net (float[batch, 2, 3] x) => (float[1, 6] y) <int64[2] flat = {1, 6}>
    {
      [head] y = Reshape (x, flat)    # warning: baked-size
    }""").inference.findings
    assert finding.message == (
        "Reshape 'head' works only when batch is 1, though input 'x' declares it dynamic: "
        "it has to reshape 'x' float32[batch, 2, 3] to [1, 6] from 'flat'"
    )
    assert [note.message for note in finding.notes] == [
        "The stored tensor 'flat' is int64[2] and holds [1, 6]",
        "Axis 0 of input 'x' is declared dynamic here",
    ]


def test_the_reshape_that_splits_heads_at_the_traced_sizes_is_blamed():
    check("""
    net (float[batch, seq, 4] x) => (float[?, ?, ?, ?] y)
    <int64[4] traced = {2, 7, -1, 2}, int64[4] kept = {0, 0, -1, 2}>
    {
      queries = Reshape (x, kept)
      keys = Reshape (x, traced)    # warning: baked-size "only when batch is 2"
      rows = Transpose <perm = [0, 2, 1, 3]> (queries)
      columns = Transpose <perm = [0, 2, 3, 1]> (keys)
      y = MatMul (rows, columns)
    }""")


def test_the_reshape_that_merges_heads_at_the_traced_sizes_is_blamed():
    check("""
    net (float[batch, seq, 2, 2] x, float[4, 4] w) => (float[?, ?, 4] y) <int64[3] traced = {2, 7, -1}>
    {
      merged = Reshape (x, traced)    # warning: baked-size "only when batch * seq is 14"
      y = MatMul (merged, w)
    }""")


def test_a_baked_batch_shows_through_the_division_that_a_reshape_makes():
    proto = build("""
    net (float[batch, n] x) => (y) <int64[2] traced = {2, -1}>
    {
      rows = Reshape (x, traced)
      y = Concat <axis = 0> (rows, x)
    }""")
    (finding,) = infer(Model(proto)).findings
    assert finding.message.startswith("Reshape 'rows' works only when batch is 2,")
    assert [size for size in range(1, 7) if isinstance(run(proto, {"batch": size, "n": 6}), dict)] == [2]


def test_a_table_of_the_traced_length_is_blamed_and_not_the_reshape_before_it():
    check("""
    net (float[1, n, n] x, float[1, h, w] z, float[1, 9] grid, float[1, 1] token, float[1, 7] table)
      => (float[1, 9] y, float[1, 7] placed) <int64[2] flat = {1, -1}>
    {
      cells = Reshape (x, flat)
      y = Add (cells, grid)           # warning: baked-size "only when n is 3"
      patches = Reshape (z, flat)
      all = Concat <axis = 1> (token, patches)
      placed = Add (all, table)       # warning: baked-size "only when h * w is 6"
    }""")


def test_a_baked_batch_shows_through_a_factor_that_both_sides_share():
    check("""
    net (float[batch, n] x, float[1, n] z, float[1, 1] token, float[batch, 1] tokens) => (float[?] y)
    <int64[1] flat = {-1}, int64[2] twice = {2, 1}>
    {
      rows = Concat <axis = 1> (x, tokens)
      row = Concat <axis = 1> (z, token)
      mask = Tile (row, twice)
      left = Reshape (rows, flat)
      right = Reshape (mask, flat)
      y = Add (left, right)    # warning: baked-size "only when batch is 2"
    }""")


def test_a_multiple_of_several_dims_is_a_condition_in_words():
    document = check("""
    net (float[m, n] x) => (float[?, 5] y) <int64[2] fives = {-1, 5}> { y = Reshape (x, fives) }""")
    assert document.inference.conditions["n"] == ["m * n is a multiple of 5"]


def test_a_size_baked_by_a_reshape_is_reported_there_when_a_later_node_fails():
    check("""
    net (float[batch, 1, 2] x) => (float[1, 1] y) <int64[2] flat = {1, -1}, float[2, 1] w = {1, 2}>
    {
      row = Reshape (x, flat)    # warning: baked-size "only when batch is 1"
      active = Relu (row)
      y = MatMul (active, w)
    }""")


def test_two_baked_sizes_that_disagree_leave_none_that_works():
    check("""
    net (float[n] x) => (float[3] a, float[4] b) <int64[1] three = {3}, int64[1] four = {4}>
    {
      a = Reshape (x, three)    # warning: baked-size
      b = Reshape (x, four)     # error: shape-mismatch "earlier nodes work only when n is 3"
    }""")


def test_a_resize_can_bake_the_batch_and_a_convolution_the_channels():
    check("""
    net (float[batch, channels, 8, 8] x) => (float[1, 1, 4, 4] y)
    <float[1, 3, 1, 1] w = {1, 2, 3}, int64[4] sizes = {1, 1, 4, 4}>
    {
      h = Conv (x, w)               # info: baked-size "channels is 3"
      y = Resize (h, , , sizes)     # warning: baked-size "batch is 1"
    }""")


_LIMITED = """
    net (float[seq] x, float[1, 1, height] image) => (float[seq] y, float[1, 2, height] both)
    <float[4] table = {1, 2, 3, 4}, int64[1] zero = {0}, float[3] scales = {1, 1, 4}>
    {
      length = Shape (x)
      places = Slice (table, zero, length)
      y = Add (x, places)    %s
      small = MaxPool <kernel_shape = [4], strides = [4]> (image)
      large = Resize (small, , scales)
      both = Concat <axis = 1> (image, large)    %s
    }"""


def test_a_longest_sequence_and_a_multiple_are_conditions_and_no_findings():
    conditions = check(_LIMITED % ("", "")).inference.conditions
    assert conditions == {"seq": ["seq is at most 4"], "height": ["height is a multiple of 4"]}


def test_pinned_dims_turn_conditions_into_errors():
    check(_LIMITED % ("", ""), dims={"seq": 4, "height": 8})
    check(_LIMITED % (("# error: shape-mismatch",) * 2), dims={"seq": 5, "height": 9})


@pytest.mark.parametrize(
    ("condition", "expectation"),
    [
        ("yes", "# error: shape-mismatch"),
        ("no", ""),
        ("flag", '# warning: shape-mismatch "whenever it is reached"'),
    ],
)
def test_a_fault_in_a_branch_is_an_error_only_when_the_branch_is_taken(condition, expectation):
    check(f"""
    net (float[2, 3] x, bool flag) => (float[] y) <bool yes = {{1}}, bool no = {{0}}, int64[1] five = {{5}}>
    {{
      y = If ({condition}) <then_branch = first () => (a) {{
        a = Reshape (x, five)    {expectation}
      }}, else_branch = second () => (b) {{
        b = Relu (x)
      }}>
    }}""")


def test_what_a_branch_needs_does_not_bind_the_rest():
    document = check("""
    net (float[n, 3] x, bool flag) => (float[] y, float[4, 3] z)
    <int64[1] zero = {0}, int64[2] fixed = {4, 3}>
    {
      y = If (flag) <then_branch = first () => (a) { a = Squeeze (x, zero) },
                     else_branch = second () => (b) { b = Relu (x) }>
      z = Reshape (x, fixed)    # warning: baked-size "n is 4"
    }""")
    assert str(document.inference.type_of(document.model.main.outputs[0])) == "float32[...]"


def test_branches_must_agree_on_dtypes_even_when_one_is_never_taken():
    check("""
    net (float[2] x) => (float[2] y) <bool yes = {1}>
    {
      y = If (yes) <    # error: dtype-mismatch "else_branch returns 'b' int64[2]"
        then_branch = first () => (a) { a = Relu (x) },
        else_branch = second () => (b) { b = Cast <to = 7> (x) }>
    }""")


def test_a_fault_in_a_function_names_the_call():
    check("""
    <ir_version: 10, opset_import: ["" : 18, "local" : 1]>
    net (float[2, 2] square, float[2, 3] wide) => (float[2, 2] y, float[2, 3] z)
    {
      y = local.power (square)
      [second] z = local.power (wide)
    }
    <domain: "local", opset_import: ["" : 18]>
    power (a) => (b)
    {
      b = MatMul (a, a)    # error: shape-mismatch "when called by power 'second'"
    }""")


def test_a_wrong_declared_dtype_is_an_error_and_its_readers_stay_quiet():
    check("""
    net (float[2] x, bool[2] keep) => (float[2] y)
    <
      float16[2] mask    # error: stale-value-info "gives float32[2]"
    >
    {
      mask = Cast <to = 1> (keep)
      y = Mul (x, mask)
    }""")


def test_a_fixed_output_is_right_when_the_graph_leaves_no_other_size():
    check("""
    net (float[1, 1, n] x) => (float[1, 1, 4] y, float[4] flat) <int64[1] four = {4}>
    {
      y = MaxPool <kernel_shape = [2], strides = [2]> (x)
      flat = Reshape (y, four)    # info: baked-size "only when n is 8 to 9"
    }""")


def test_an_initializer_must_fit_its_input():
    proto = build("net (float[2] x, float[3] w) => (float[2] y) <float[2] w = {1, 2}> { y = Add (x, w) }")
    assert errors_of(infer(Model(proto))) == [
        "Input 'w' is declared float32[3], but its initializer is float32[2]"
    ]


def test_a_signal_without_its_last_axis_is_a_warning():
    check("""
    net (float[1, 64] x) => (float[1, 13, 9, 2] y) <int64 step = {4}, int64 length = {16}>
    {
      y = STFT (x, step, , length)    # warning: shape-mismatch "onnxruntime runs it"
    }""")


@pytest.mark.parametrize(("features", "fails"), [("1, 3, 0", False), ("3, 0, 0", True)])
def test_only_the_branches_of_a_tree_read_features(features, fails):
    proto = build(f"""
    net (float[1, 2] x) => (y) {{ y = ai.onnx.ml.TreeEnsembleRegressor <n_targets = 1,
      nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2], nodes_featureids = [{features}],
      nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_values = [0.5, 0.0, 0.0],
      nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0], target_treeids = [0, 0],
      target_nodeids = [1, 2], target_ids = [0, 0], target_weights = [1.0, 2.0]> (x) }}""")
    assert bool(errors_of(infer(Model(proto)))) == isinstance(run(proto, {}), Exception) == fails
