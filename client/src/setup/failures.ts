import { PythonError, SetUpError } from "./python";

/** What to tell the user of a failed step, from its output and from pip's own log. */
export function explainFailure(python: string, output: string, pipLog = ""): SetUpError {
  if (/No space left|not enough space/i.test(output)) {
    return new SetUpError(
      "The disk is full. The ONNX language server needs about 250 MB; free some space and try again.",
    );
  }
  if (/ensurepip|No module named '?venv/.test(output)) {
    return new PythonError(
      `${python} cannot create virtual environments. On Debian and Ubuntu, install python3-venv and try again.`,
    );
  }
  if (/ssl module (in Python )?is not available/i.test(output)) {
    return new PythonError(`${python} was built without SSL, so it cannot download packages.`);
  }
  // pip takes an index that is down for one that lacks the package, and gives the cause only in its log.
  const [, index, reason = ""] =
    /Could not fetch URL \w+:\/\/(?:[^/@\s]*@)?([^/\s]+)\S*: (?!404 )(.*)/.exec(pipLog) ?? [];
  if (/^40[13] /.test(reason)) {
    return new SetUpError(
      `The package index at ${index} refused the download (HTTP ${reason.slice(0, 3)}). ` +
        "Check the credentials in pip's settings and try again.",
    );
  }
  if (index || /Retrying \(|ConnectionError|ProxyError|SSLError|Timeout(Error)?\b/.test(output)) {
    return new SetUpError(
      `The package index ${index ? `at ${index} ` : ""}is down or cannot be reached, so onnx and NumPy were ` +
        "not downloaded. Check the network and pip's index and proxy settings, and try again.",
    );
  }
  const [, lacking] = /(?:\(constraint\)|No matching distribution found for) (\S+)/.exec(output) ?? [];
  if (lacking) {
    return new PythonError(`The package index has no build of ${lacking} for ${python}.`);
  }
  const lastLine = output.trim().split("\n").at(-1) ?? "";
  return new PythonError(`The ONNX language server could not be installed with ${python}: ${lastLine}`);
}
