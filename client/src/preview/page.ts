import { randomBytes } from "node:crypto";

/** A webview's page. Its policy allows no network access. `state` is what an earlier page saved. */
export function pageHtml(assets: string, ownSource: string, title: string, state: unknown = {}): string {
  const nonce = randomBytes(16).toString("hex");
  const policy = [
    "default-src 'none'",
    `script-src 'nonce-${nonce}' 'wasm-unsafe-eval'`,
    "worker-src blob:",
    `connect-src ${ownSource}`,
    `style-src ${ownSource}`,
    `font-src ${ownSource}`,
    // A PNG is exported by drawing the SVG as an image.
    "img-src data:",
  ];
  return `<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
<link rel="stylesheet" href="${assets}/style.css">
<title>${title}</title>
</head>
<body data-assets="${assets}" data-state="${encodeURIComponent(JSON.stringify(state))}">
<script nonce="${nonce}" src="${assets}/main.js"></script>
</body>
</html>`;
}
