// Writes src/protocol.ts from the server's JSON Schema. With --check, only says whether it is up to date.
import { readFile, writeFile } from "node:fs/promises";
import { compile } from "json-schema-to-typescript";

const target = new URL("../src/protocol.ts", import.meta.url);
const schema = JSON.parse(await readFile(new URL("../../../docs/protocol.schema.json", import.meta.url), "utf8"));

const object = (properties) => ({ type: "object", properties, required: Object.keys(properties) });

function methodsGoing(way) {
  const methods = Object.entries(schema.methods).filter(([, method]) => method.direction === way);
  return object(
    Object.fromEntries(
      methods.map(([name, { params, result }]) => [name, object({ params, ...(result && { result }) })]),
    ),
  );
}

// A `$ref` with siblings would become a numbered copy of its type.
const withBareReferences = (_, value) => (value?.$ref ? { $ref: value.$ref } : value);

const root = {
  ...object({ toServer: methodsGoing("toServer"), toClient: methodsGoing("toClient") }),
  $defs: schema.$defs,
};
const types = await compile(JSON.parse(JSON.stringify(root, withBareReferences)), "Methods", {
  additionalProperties: false,
  bannerComment: "// Written by `npm run generate` from docs/protocol.schema.json.",
  style: { printWidth: 120 },
});
const text = `${types}\nexport const PROTOCOL_VERSION = ${schema.version};\n`;

if (!process.argv.includes("--check")) {
  await writeFile(target, text);
} else if (text !== (await readFile(target, "utf8"))) {
  console.error("src/protocol.ts does not match docs/protocol.schema.json. Run `npm run generate`.");
  process.exit(1);
}
