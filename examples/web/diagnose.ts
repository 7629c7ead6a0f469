// Names the disease from a grower's note, in the browser.
// @ts-nocheck: the package is not installed, and onnx-lsp does not need it.
import * as ort from "onnxruntime-web";

const DISEASES = ["healthy", "blight", "mildew", "rust", "scab"];
const session = await ort.InferenceSession.create("../models/symptoms.int8.onnx");

export async function diagnose(tokens: number[]): Promise<string> {
  const ids = BigInt64Array.from(tokens, BigInt);
  const mask = new BigInt64Array(tokens.length).fill(1n);
  const results = await session.run({
    input_ids: new ort.Tensor("int64", ids, [1, tokens.length]),
    attention_mask: new ort.Tensor("int64", mask, [tokens.length]),
  });
  const scores = Array.from(results.logit.data as Float32Array);
  return DISEASES[scores.indexOf(Math.max(...scores))];
}
