"""A text that uses every construct of ONNX's syntax."""

WHOLE_GRAMMAR = r"""
<
  ir_version: 10, opset_import: ["" : 18, "local" : 1, "odd-domain" : 2],
  producer_name: "a \"quoted\" \\ name", producer_version: "1", domain: "org.example", model_version: -3,
  doc_string: "two
lines", metadata_props: ["key": "valué"]
>
"the graph" (float[N, ?, "a + b", -1] x, float[] any_rank, bool flag, float[2] w = {1, -0}, untyped)
  => (seq(float[N]) s, map(int64, optional(seq())) m, sparse_tensor(int8[2]) p, opaque(a.b, c) q, opaque() r)
<
  float16[2] half = {15360, 0}, uint64[1] big = {18446744073709551615}, string[2] words = {"a", "#b"},
  double[4] odd = {nan, -inf, Infinity, 1e-320}, complex64[1] c = {1.5, 2.}, undefined[] later,
  float[9] far = ["location": "w.bin", "offset": "8"], int4[3] packed = {33, 3}, float[0] none = {},
  int32[10] run = {1, 2, 3, 4, 5, 6, 7, 8, 9, # a comment
    10}
>
{
  [first] a, , "c d" = Split <axis = -1, f: float = 1, g = 1e3, e: ints = [], fs = [1.0, 2]> (x, , w,)
  ["2nd"] b = Constant <value = float[2] named = {1, 2}> ()
  [] "" = "odd-domain".Op (a) <s = "text", ss = ["a", "b"], t = int64 {1}, n = -nan>
  o = Optional <
    type = seq(float[2]),
    scalar = float
  > ()
  y = If (flag) <
    then_branch = yes () => (t) { t = Relu (x) },
    else_branch = no (
    ) => (float[] e) <float k = {2}> {
      e = Mul (x, k)
    }
  >
  z = local.Scale:fast <by = 2.0> (
    y,
    b
  )
  = Sink (z)
}
<domain: "local", overload: "fast", opset_import: ["" : 18], doc_string: "Scales.">
Scale <by, bias: float = 0.5> (float[N] input, seq) => (out) <float factor> {
  factor = Constant <value_float: float = @by> ()
  out = Mul (input, factor)
}
"""
