import * as vscode from "vscode";
import type { Server } from "./server";

export const TEXT_LANGUAGE = "onnx-text";
export const VIEW_SCHEME = "onnx-view";
// A view's path must not end in ".onnx", or the graph editor would open it.
const VIEW_SUFFIX = ".onnxtxt";
const BACKUP_SUFFIX = /(?<=\.onnx(?:txt|text)?)(\.\d+)?\.bak$/i;

/** A backup can be read like a model, and is never changed. */
export function isBackup(file: vscode.Uri): boolean {
  return BACKUP_SUFFIX.test(file.path);
}

/** For a backup, the model that it was made of. */
export function restoredUri(file: vscode.Uri): vscode.Uri {
  return file.with({ path: file.path.replace(BACKUP_SUFFIX, "") });
}

export function isTextModel(model: vscode.Uri): boolean {
  return /\.onnx(txt|text)$/i.test(model.path);
}

/** Where a model's text is: the file itself for a text model, otherwise its read-only view. */
export function textUriOf(model: vscode.Uri): vscode.Uri {
  return isTextModel(model) ? model : model.with({ scheme: VIEW_SCHEME, path: model.path + VIEW_SUFFIX });
}

/** The model file behind a model's URI or its view's. Undefined for anything else. */
export function modelUriOf(uri: vscode.Uri): vscode.Uri | undefined {
  if (uri.scheme === VIEW_SCHEME) {
    return uri.with({ scheme: "file", path: uri.path.slice(0, -VIEW_SUFFIX.length), fragment: "" });
  }
  return uri.scheme === "file" && /\.onnx(txt|text)?$/i.test(restoredUri(uri).path) ? uri : undefined;
}

/** Serves read-only texts. It is a file system because other virtual tabs vanish when the window reloads. */
export class GeneratedFiles implements vscode.FileSystemProvider {
  private readonly changed = new vscode.EventEmitter<vscode.FileChangeEvent[]>();
  readonly onDidChangeFile = this.changed.event;
  /** VS Code reads a file again only if its time has advanced. One clock serves all views. */
  private changedAt = Date.now();

  constructor(
    private readonly isFile: (uri: vscode.Uri) => boolean,
    private readonly read: (uri: vscode.Uri) => Promise<string>,
  ) {}

  refresh(views: vscode.Uri[]): void {
    this.changedAt = Math.max(Date.now(), this.changedAt + 1);
    this.changed.fire(views.map((uri) => ({ type: vscode.FileChangeType.Changed, uri })));
  }

  stat(uri: vscode.Uri): vscode.FileStat {
    const type = this.isFile(uri) ? vscode.FileType.File : vscode.FileType.Directory;
    return { type, ctime: 0, mtime: this.changedAt, size: 0 };
  }

  async readFile(uri: vscode.Uri): Promise<Uint8Array> {
    return Buffer.from(await this.read(uri));
  }

  readDirectory = (): [] => [];
  watch = (): vscode.Disposable => new vscode.Disposable(() => undefined);
  createDirectory = refuse;
  writeFile = refuse;
  delete = refuse;
  rename = refuse;
}

function refuse(uri: vscode.Uri): never {
  throw vscode.FileSystemError.NoPermissions(uri);
}

export function registerTextViews(context: vscode.ExtensionContext, server: Server): void {
  const views = new GeneratedFiles(
    ({ path }) => path.endsWith(VIEW_SUFFIX),
    async (uri) => {
      try {
        return (await server.command<{ text: string }>("onnx-lsp.textView", [uri.toString()])).text;
      } catch (error) {
        // The tab stays useful: it fills in when the model or the server is back.
        return `# ${(error as Error).message}\n`;
      }
    },
  );
  const isReadonly = new vscode.MarkdownString(
    'This is a view of a binary model. Use a quick fix, or run "ONNX: Convert to Text" for a copy to edit.',
  );
  const openViews = (): vscode.Uri[] =>
    vscode.workspace.textDocuments.map(({ uri }) => uri).filter(({ scheme }) => scheme === VIEW_SCHEME);
  context.subscriptions.push(
    vscode.workspace.registerFileSystemProvider(VIEW_SCHEME, views, { isReadonly, isCaseSensitive: true }),
    server.onDidChangeModel((model) => isTextModel(model) || views.refresh([textUriOf(model)])),
    server.onDidStart(() => views.refresh(openViews())),
  );
}
