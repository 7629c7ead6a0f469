import table from "../../lsp_server/callers/languages.json";

const LANGUAGES = Object.values(table);

/** The documents and notebook cells whose code the server checks. */
export const SOURCE_DOCUMENTS = LANGUAGES.flatMap(({ editor_ids, cell_ids }) =>
  ["file", "untitled"].flatMap((scheme) => [
    ...editor_ids.map((language) => ({ language, scheme })),
    ...cell_ids.map((language) => ({ language, notebook: { scheme } })),
  ]),
);

export function hasSignOfOnnx(code: string): boolean {
  return LANGUAGES.some(({ sign_of_onnx }) => new RegExp(sign_of_onnx).test(code));
}
