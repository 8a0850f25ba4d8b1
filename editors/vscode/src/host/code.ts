/** Serves `agent/code` from the providers that the other extensions have registered. */

import {
  type CancellationToken,
  commands,
  type Location,
  type LocationLink,
  Position,
  type Uri,
  type WorkspaceEdit,
} from "vscode";
import type { CodeParams, CodeResult, Span } from "../protocol";
import type { Checkers } from "./checkers";
import { plainRange } from "./documents";
import { messageOf } from "./errors";

const PROVIDERS = { definition: "vscode.executeDefinitionProvider", references: "vscode.executeReferenceProvider" };
/** VS Code fails with these words if nothing provides a rename. */
const NO_PROVIDER = "No result.";

export async function askAboutCode(
  { question, documents, positions, newName }: CodeParams,
  checkers: Checkers,
  token: CancellationToken,
): Promise<CodeResult> {
  const loaded = await Promise.all(documents.map(({ uri }) => checkers.load(uri)));
  const [asked] = loaded;
  if (!asked) return {};
  for (const document of loaded) {
    if (document && !token.isCancellationRequested) await checkers.waitUntilRead(document);
  }
  const places = positions.map(({ line, character = 0 }) => new Position(line, character));
  if (question !== "rename") {
    return { answers: await Promise.all(places.map((place) => locations(PROVIDERS[question], asked.uri, place))) };
  }
  try {
    return { answers: await Promise.all(places.map((place) => renameEdits(asked.uri, place, newName))) };
  } catch (error) {
    return messageOf(error) === NO_PROVIDER ? {} : { refusal: messageOf(error) };
  }
}

async function locations(command: string, uri: Uri, place: Position): Promise<Span[]> {
  const found = await commands.executeCommand<(Location | LocationLink)[] | undefined>(command, uri, place);
  return (found ?? []).map((each) =>
    "targetUri" in each
      ? { uri: each.targetUri.toString(), range: plainRange(each.targetSelectionRange ?? each.targetRange) }
      : { uri: each.uri.toString(), range: plainRange(each.range) },
  );
}

async function renameEdits(uri: Uri, place: Position, newName: string | undefined): Promise<Span[]> {
  const command = "vscode.executeDocumentRenameProvider";
  const edit = await commands.executeCommand<WorkspaceEdit | undefined>(command, uri, place, newName);
  return (edit?.entries() ?? []).flatMap(([file, edits]) =>
    edits.map(({ range, newText }) => ({ uri: file.toString(), range: plainRange(range), newText })),
  );
}
