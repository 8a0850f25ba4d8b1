/** VS Code does not say which extension serves which language. This goes by past reports, and by what each declares. */

import { extname } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { commands, type Disposable, extensions, languages, Position, type TextDocument, Uri, workspace } from "vscode";
import { openDocument } from "./documents";

const START_MS = 8000;
const POLL_MS = 200;

interface Manifest {
  activationEvents?: string[];
  contributes?: { languages?: { id: string; extensions?: string[] }[] };
}

function manifests(): Manifest[] {
  return extensions.all.map(({ packageJSON }) => packageJSON as Manifest);
}

export class Checkers implements Disposable {
  private readonly reportedLanguages = new Set<string>();
  private readonly started = new Map<string, Promise<void>>();
  private readonly watcher = languages.onDidChangeDiagnostics(({ uris }) => {
    for (const uri of uris.filter((each) => languages.getDiagnostics(each).length)) {
      const document = openDocument(uri.toString());
      if (document) this.reportedLanguages.add(document.languageId);
    }
  });

  dispose(): void {
    this.watcher.dispose();
  }

  serves(languageId: string | undefined): boolean {
    return (
      this.reportedLanguages.has(languageId ?? "") ||
      manifests().some(({ activationEvents }) => activationEvents?.includes(`onLanguage:${languageId}`))
    );
  }

  /** Gives the file's document. One that is not open is loaded only if something serves its language. */
  async load(uri: string): Promise<TextDocument | undefined> {
    const isWorthLoading = () => this.serves(languageOf(uri));
    return openDocument(uri) ?? (isWorthLoading() ? await workspace.openTextDocument(Uri.parse(uri)) : undefined);
  }

  /** A server answers a question about types only once it has read the file, and has loaded the project around it. */
  async waitUntilRead(document: TextDocument): Promise<void> {
    const { languageId, uri } = document;
    if (this.serves(languageId) && !this.started.has(languageId)) this.started.set(languageId, firstAnswer(uri));
    await this.started.get(languageId);
    await commands.executeCommand("vscode.executeTypeDefinitionProvider", uri, new Position(0, 0));
  }
}

function languageOf(uri: string): string | undefined {
  const suffix = extname(Uri.parse(uri).path).toLowerCase();
  const known = manifests().flatMap(({ contributes }) => contributes?.languages ?? []);
  return known.find((language) => language.extensions?.includes(suffix))?.id;
}

/** Until a server has started, every question gets an empty answer at once. */
async function firstAnswer(uri: Uri): Promise<void> {
  const deadline = Date.now() + START_MS;
  const hasSymbols = async () =>
    Boolean(
      (await commands.executeCommand<unknown[] | undefined>("vscode.executeDocumentSymbolProvider", uri))?.length,
    );
  while (Date.now() < deadline && !(await hasSymbols())) await delay(POLL_MS);
}
