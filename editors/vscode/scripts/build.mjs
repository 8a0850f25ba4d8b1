import { rm } from "node:fs/promises";
import { build } from "esbuild";

const common = { bundle: true, minify: true, outdir: "dist", logLevel: "warning" };

await rm("dist", { recursive: true, force: true });
await Promise.all([
  build({
    ...common,
    entryPoints: ["src/host/extension.ts"],
    platform: "node",
    target: "node20",
    external: ["vscode"],
  }),
  build({
    ...common,
    entryPoints: [
      { in: "src/panel/main.tsx", out: "panel" },
      { in: "src/panel/styles/index.css", out: "panel" },
    ],
    target: "chrome130",
    loader: { ".ttf": "file" },
  }),
]);
