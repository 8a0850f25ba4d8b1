import { execFileSync } from "node:child_process";
import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { build } from "esbuild";

const common = { bundle: true, minify: true, metafile: true, outdir: "dist", logLevel: "warning" };

await rm("dist", { recursive: true, force: true });
const bundles = await Promise.all([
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

// The extension installs this wheel where it finds no server.
const wheel = ["-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", "dist/server", "../.."];
execFileSync("../../.venv/bin/python", wheel, { stdio: "inherit" });

// The bundles hold other people's code, whose licences must travel with it.
const inputs = bundles.flatMap(({ metafile }) => Object.keys(metafile.inputs));
const packages = new Set(inputs.flatMap((path) => path.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []));
const notices = await Promise.all([...packages].sort().map(noticeOf));
await writeFile("dist/NOTICES.txt", notices.join("\n\n"));

async function noticeOf(folder) {
  const { name, version } = JSON.parse(await readFile(`${folder}/package.json`, "utf8"));
  const files = (await readdir(folder)).filter((file) => /^licen[cs]e/i.test(file));
  if (!files.length) throw new Error(`${name} has no licence file.`);
  const texts = await Promise.all(files.map((file) => readFile(`${folder}/${file}`, "utf8")));
  return [`==== ${name} ${version} ====`, ...texts].join("\n\n");
}
