"""Small working networks with dynamic axes, one for each family of operators. `w_` marks a weight."""

from tests.shapes.oracle import build

SIZES = [
    {"batch": 2, "seq": 7, "past": 5, "height": 20, "width": 28},
    {"batch": 3, "seq": 1, "past": 0, "height": 37, "width": 19},
]

CONVOLUTIONAL = """
net (float[batch, 3, height, width] x, float[8, 3, 3, 3] w_stem, float[8] w_stem_bias, float[8] w_gamma,
     float[8] w_beta, float[8] w_mean, float[8] w_variance, float[8, 2, 3, 3] w_grouped, float[8] w_scale,
     float[8] w_shift, float[8, 6, 2, 2] w_up, float[6] w_up_bias, float[5, 14] w_head, float[5] w_head_bias)
  => (float[batch, 5] y) <float[4] halves = {1, 1, 0.5, 0.5}, int64[8] rim = {0, 0, 1, 2, 0, 0, 1, 2}>
{
  stem = Conv <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]> (x, w_stem, w_stem_bias)
  normal = BatchNormalization (stem, w_gamma, w_beta, w_mean, w_variance)
  grouped = Conv <kernel_shape = [3, 3], group = 4, dilations = [2, 2], pads = [2, 2, 2, 2]>
     (normal, w_grouped)
  residual = Add (grouped, normal)
  instance = InstanceNormalization (residual, w_scale, w_shift)
  pooled = MaxPool <kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1> (instance)
  same = AveragePool <kernel_shape = [2, 2], strides = [2, 2], auto_pad = "SAME_UPPER"> (pooled)
  up = ConvTranspose <kernel_shape = [2, 2], strides = [2, 2]> (same, w_up, w_up_bias)
  padded = Pad (up, rim)
  small = Resize (padded, , halves)
  first = GlobalAveragePool (small)
  second = GlobalMaxPool (instance)
  both = Concat <axis = 1> (first, second)
  flat = Flatten (both)
  y = Gemm <transB = 1> (flat, w_head, w_head_bias)
}
"""

TRANSFORMER = """
net (int64[batch, seq] ids, float[batch, 2, past, 4] cache, float[10, 8] w_words, float[16, 8] w_places,
     float[8] w_gamma, float[8] w_beta, float[8, 24] w_qkv, float[24] w_qkv_bias, float[8, 12] w_up,
     float[12, 8] w_down) => (float[batch, seq, 8] y)
<int64 one = {1}, int64 two = {2}, int64[2] heads = {2, 4}, int64[3] thirds = {8, 8, 8},
     int64[3] merged = {0, 0, -1}>
{
  words = Gather (w_words, ids)
  ids_shape = Shape (ids)
  cache_shape = Shape (cache)
  length = Gather (ids_shape, one)
  start = Gather (cache_shape, two)
  end = Add (start, length)
  positions = Range (start, end, one)
  places = Gather (w_places, positions)
  embedded = Add (words, places)
  normal = LayerNormalization (embedded, w_gamma, w_beta)
  projected = MatMul (normal, w_qkv)
  biased = Add (projected, w_qkv_bias)
  q, k, v = Split <axis = -1> (biased, thirds)
  split = Concat <axis = 0> (ids_shape, heads)
  q_heads = Reshape (q, split)
  k_heads = Reshape (k, split)
  k_moved = Transpose <perm = [0, 2, 1, 3]> (k_heads)
  keys = Concat <axis = 2> (cache, k_moved)
  scores = Einsum <equation = "bqhd,bhkd->bhqk"> (q_heads, keys)
  weights = Softmax (scores)
  mixed = MatMul (weights, keys)
  moved = Transpose <perm = [0, 2, 1, 3]> (mixed)
  attended = Reshape (moved, merged)
  up = MatMul (attended, w_up)
  down = MatMul (up, w_down)
  y = Add (down, v)
}
"""

RECURRENT = """
net (float[seq, batch, 3] x, float[2, 16, 3] w_lstm, float[2, 16, 4] w_lstm_state, float[2, 32] w_lstm_bias,
     float[2, 12] w_peepholes, float[1, 15, 8] w_gru, float[1, 15, 5] w_gru_state, float[1, 30] w_gru_bias,
     float[1, 2, 5] w_rnn, float[1, 2, 2] w_rnn_state) => (float[seq, 1, batch, 2] y)
<int64[3] merged = {0, 0, -1}, int64[1] second = {1}>
{
  both, last, cell = LSTM <hidden_size = 4, direction = "bidirectional">
     (x, w_lstm, w_lstm_state, w_lstm_bias, , , , w_peepholes)
  moved = Transpose <perm = [0, 2, 1, 3]> (both)
  joined = Reshape (moved, merged)
  gated = GRU <hidden_size = 5> (joined, w_gru, w_gru_state, w_gru_bias)
  squeezed = Squeeze (gated, second)
  y = RNN <hidden_size = 2> (squeezed, w_rnn, w_rnn_state)
}
"""

QUANTIZED = """
net (float[batch, 3, height, width] x, uint8[4, 3, 3, 3] w_conv, float[4] w_conv_scale, uint8[4] w_conv_zero,
     int32[4] w_conv_bias, int8[6, 4] w_dense, float[6] w_dense_scale, int8[6] w_dense_zero,
     uint8[6, 5] w_last,
     float[5] w_last_scale) => (float[batch, 5] y) <float scale = {0.5}, uint8 zero = {0}>
{
  small = QuantizeLinear (x, scale, zero)
  conv = QLinearConv <kernel_shape = [3, 3]>
     (small, scale, zero, w_conv, w_conv_scale, w_conv_zero, scale, zero, w_conv_bias)
  summed = com.microsoft.QLinearAdd (conv, scale, zero, conv, scale, zero, scale, zero)
  pooled = com.microsoft.QLinearGlobalAveragePool <channels_last = 0> (summed, scale, zero, scale, zero)
  wide = DequantizeLinear (pooled, scale, zero)
  flat = Flatten (wide)
  dense = DequantizeLinear <axis = 0> (w_dense, w_dense_scale, w_dense_zero)
  hidden = Gemm <transB = 1> (flat, dense)
  bytes, step, offset = DynamicQuantizeLinear (hidden)
  counts = MatMulInteger (bytes, w_last, offset)
  floats = Cast <to = 1> (counts)
  y = Mul (floats, w_last_scale)
}
"""

OPTIMIZED_ENCODER = """
net (int32[batch, seq] ids, float[10, 8] w_words, float[16, 8] w_places, float[8] w_gamma, float[8] w_beta,
     float[8, 24] w_qkv, float[24] w_qkv_bias, float[8] w_skip_gamma, float[8] w_skip_beta,
     float[8] w_skip_bias,
     float[12, 8] w_up, float[12] w_up_bias, int8[12, 8] w_down, float[8] w_down_scale, float[8] w_fast_bias,
     float[24] w_heads_bias, float[batch, 2, past, 4] cache) => (float[batch, seq, 8] y)
{
  embedded, mask = com.microsoft.EmbedLayerNormalization (ids, , w_words, w_places, , w_gamma, w_beta, ids)
  attended = com.microsoft.Attention <num_heads = 2> (embedded, w_qkv, w_qkv_bias, mask)
  normal = com.microsoft.SkipLayerNormalization (attended, embedded, w_skip_gamma, w_skip_beta, w_skip_bias)
  up = com.microsoft.FusedMatMul <transB = 1> (normal, w_up)
  active = com.microsoft.BiasGelu (up, w_up_bias)
  down = com.microsoft.DynamicQuantizeMatMul (active, w_down, w_down_scale)
  fast = com.microsoft.FastGelu (down, w_fast_bias)
  y, keys, values = com.microsoft.MultiHeadAttention <num_heads = 2>
     (fast, normal, normal, w_heads_bias, , , cache, cache)
}
"""

FOUR_BIT_DECODER = """
net (float[batch, seq, 32] x, float[batch, 1, past, 16] cache, float[32] w_norm, uint8[64, 2, 8] w_qkv,
     float[64, 2] w_qkv_scales, uint8[64, 1] w_qkv_zeros, float[64] w_qkv_bias, float[20, 8] w_cos,
     float[20, 8] w_sin, float[32] w_skip) => (float[batch, seq, 32] y) <int32 one = {1},
     int64[1] start = {0}>
{
  normal = SimplifiedLayerNormalization (x, w_norm)
  turned = com.microsoft.RotaryEmbedding (normal, start, w_cos, w_sin)
  qkv = com.microsoft.MatMulNBits <K = 32, N = 64, bits = 4, block_size = 16>
     (turned, w_qkv, w_qkv_scales, w_qkv_zeros, , w_qkv_bias)
  seen = Shape <start = 2, end = 3> (cache)
  new = Shape <start = 1, end = 2> (x)
  rows = Shape <end = 1> (x)
  all = Add (seen, new)
  total = Cast <to = 6> (all)
  last = Sub (total, one)
  lasts = Expand (last, rows)
  attended, keys, values = com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 1>
     (qkv, , , cache, cache, lasts, total)
  y = com.microsoft.SkipSimplifiedLayerNormalization (attended, x, w_skip)
}
"""

RECENT_ATTENTION = """
net (float[batch, seq, 8] x, int64[batch, seq] positions, float[batch, 1, past, 4] cache, float[8] w_norm,
     float[8, 4] w_keys, float[9, 2] w_cos, float[9, 2] w_sin) => (float[batch, seq, 8] y)
{
  normal = RMSNormalization (x, w_norm)
  turned = RotaryEmbedding <num_heads = 2> (normal, w_cos, w_sin, positions)
  k = MatMul (normal, w_keys)
  y, keys, values = Attention <q_num_heads = 2, kv_num_heads = 1> (turned, k, k, , cache, cache)
}
"""

CONTROL = """
net (float[batch, seq, 4] x, float[4, 4] w_step, float[4] w_scan, float[4, 3] w_call) =>
     (float[batch, seq, 3] y)
<int64 one = {1}, int64[1] front = {0}, bool yes = {1}>
{
  sizes = Shape (x)
  steps = Gather (sizes, one)
  nothing = SequenceEmpty ()
  items, grown, stacked = Loop (steps, yes, nothing, x) <body = step (int64 i, bool go, list, all) =>
     (bool again, longer, more, out) {
    again = Identity (go)
    row = Gather <axis = 1> (x, i)
    out = MatMul (row, w_step)
    longer = SequenceInsert (list, out)
    more = Concat <axis = 1> (all, x)
  }>
  restacked = ConcatFromSequence <axis = 1, new_axis = 1> (items)
  first = ReduceMax <keepdims = 0> (stacked, front)
  state, scanned = Scan (first, stacked) <num_scan_inputs = 1, body = add (sum, item) => (next, copy) {
    next = Add (sum, item)
    copy = Mul (next, w_scan)
  }>
  is_long = Greater (steps, one)
  chosen = If (is_long) <then_branch = long () => (a) { a = Relu (x) }, else_branch = short () =>
     (b) { b = Neg (restacked) }>
  y = local.project (chosen, w_call)
}
<domain: "local", opset_import: ["" : 18]>
project (input, weight) => (output) { output = MatMul (input, weight) }
"""

CLASSICAL = """
net (float[batch, 3] x, float[3, 3] w_mix) => (int64[batch] label) <int64[2] columns = {0, 2}>
{
  mixed = MatMul (x, w_mix)
  scaled = ai.onnx.ml.Scaler <offset = [0.0, 0.0, 0.0], scale = [1.0, 2.0, 3.0]> (mixed)
  picked = ai.onnx.ml.ArrayFeatureExtractor (scaled, columns)
  amount = ai.onnx.ml.LinearRegressor <coefficients = [1.0, 2.0], intercepts = [0.0]> (picked)
  label, scores = ai.onnx.ml.LinearClassifier <coefficients = [1.0, 2.0], intercepts = [0.0],
     classlabels_ints = [0, 1]> (picked)
  hot = ai.onnx.ml.OneHotEncoder <cats_int64s = [0, 1, 2]> (label)
}
"""

# onnxruntime's GroupQueryAttention takes a cache together with several new tokens only for one sequence.
_DECODER_SIZES = [{"batch": 1, "seq": 3, "past": 5}, {"batch": 2, "seq": 4, "past": 0}]

NETWORKS = {
    "convolutional": (build(CONVOLUTIONAL), SIZES),
    "transformer": (build(TRANSFORMER), SIZES),
    "recurrent": (build(RECURRENT), SIZES),
    "quantized": (build(QUANTIZED), SIZES),
    "optimized encoder": (build(OPTIMIZED_ENCODER), SIZES),
    "four-bit decoder": (build(FOUR_BIT_DECODER), _DECODER_SIZES),
    "recent attention": (build(RECENT_ATTENTION, opset=23), SIZES),
    "control": (build(CONTROL), SIZES),
    "classical": (build(CLASSICAL), SIZES),
}
