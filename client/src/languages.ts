import table from "../../lsp_server/callers/languages.json";

/** The fields are explained in lsp_server/callers/languages.py. */
interface Language {
  suffixes?: string[];
  file_names?: string[];
  editor_ids?: string[];
  cell_ids?: string[];
  sign_of_onnx?: string;
  is_presumed_relevant?: boolean;
}

export interface Source {
  readonly languageId: string;
  readonly uri: { readonly path: string };
  getText(): string;
}

export const LANGUAGES: Language[] = Object.values(table);

/** The documents and cells that the server reads. Without its own extension, a language is plain text. */
export const SOURCE_DOCUMENTS = LANGUAGES.flatMap(
  ({ suffixes = [], file_names = [], editor_ids = [], cell_ids = [] }) => [
    ...["file", "untitled"].flatMap((scheme) => [
      ...editor_ids.map((language) => ({ language, scheme })),
      ...cell_ids.map((language) => ({ language, notebook: { scheme } })),
    ]),
    ...[...file_names, ...suffixes.map((suffix) => `*${suffix}`)].map((name) => ({
      pattern: `**/${name}`,
      scheme: "file",
    })),
  ],
);

function languageOf({ uri, languageId }: Source): Language | undefined {
  return (
    LANGUAGES.find(({ file_names }) => file_names?.some((name) => uri.path.endsWith(`/${name}`))) ??
    LANGUAGES.find(({ editor_ids }) => editor_ids?.includes(languageId)) ??
    LANGUAGES.find(({ suffixes }) => suffixes?.some((suffix) => uri.path.toLowerCase().endsWith(suffix)))
  );
}

export function hasSignOfOnnx(source: Source): boolean {
  const sign = languageOf(source)?.sign_of_onnx;
  return sign !== undefined && new RegExp(sign).test(source.getText());
}

export function isPresumedRelevant(source: Source): boolean {
  return languageOf(source)?.is_presumed_relevant === true;
}
