// Paths are relative to the repository's root, where `npm run lint` runs ESLint.
import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/target/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["interop/**"], languageOptions: { globals: globals.node } },
  // These tests hand functions to the browser to run.
  { files: ["interop/page/**"], languageOptions: { globals: globals.browser } },
  {
    files: ["examples/echo_server/page/**"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Users' text must stay text: use textContent.",
        })),
      ],
    },
  },
];
