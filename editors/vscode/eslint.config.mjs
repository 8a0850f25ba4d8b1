import typescript from "typescript-eslint";

const html = "/^(innerHTML|outerHTML|insertAdjacentHTML|dangerouslySetInnerHTML)$/";

export default typescript.config({ ignores: ["src/protocol.ts"] }, typescript.configs.strictTypeChecked, {
  languageOptions: { parserOptions: { project: ["src/host/tsconfig.json", "src/panel/tsconfig.json"] } },
  rules: {
    "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
    "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
    "no-restricted-syntax": [
      "error",
      { selector: `:matches(Identifier, JSXIdentifier)[name=${html}]`, message: "Text must never become HTML." },
    ],
  },
});
