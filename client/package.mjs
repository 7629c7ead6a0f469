// Packs the built extension, the server's wheel in bundled/ and its constraints into the .vsix.
import { copyFileSync, readFileSync } from "node:fs";
import { createVSIX } from "@vscode/vsce";

const [, version] = /^__version__ = "(.*)"/m.exec(readFileSync("../lsp_server/__init__.py", "utf8"));
copyFileSync("../constraints.txt", "bundled/constraints.txt");
await createVSIX({
  packagePath: "onnx-lsp.vsix",
  version,
  updatePackageJson: false,
  dependencies: false,
  allowMissingRepository: true,
  skipLicense: true,
  rewriteRelativeLinks: false,
});
