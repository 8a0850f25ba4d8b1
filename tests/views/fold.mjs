// Folds the entries on standard input as the VS Code panel does, and prints its items.
import { readFileSync } from "node:fs";
import { Items } from "../../editors/vscode/src/panel/items";

const items = new Items();
for (const entry of JSON.parse(readFileSync(0, "utf8"))) items.add(entry);

const facts = items.all.map((item) => ({
  id: item.id,
  kind: item.kind,
  text: item.text ?? item.output ?? item.started?.text ?? item.notice.text,
  level: item.notice?.level,
  summary: item.summary,
  outcome: item.outcome,
  blocks: item.blocks,
  open: item.open,
  takenBack: item.takenBack,
}));
console.log(JSON.stringify(facts));
