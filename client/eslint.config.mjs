import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

export default defineConfig(
  { ignores: ["dist", "bundled"] },
  js.configs.recommended,
  {
    files: ["**/*.ts"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
  },
  // Browser tests also hold functions that run in the page.
  { files: ["**/*.{mjs,cjs}"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
);
