/** The files that the last turn has changed, until the user keeps each or takes it back. */

import {
  commands,
  Disposable,
  EventEmitter,
  type Memento,
  type Tab,
  TabInputTextDiff,
  Uri,
  window,
  workspace,
} from "vscode";
import type { ChangedFile, Entry, ReviewedFile } from "../protocol";
import { showError } from "./errors";
import type { Session } from "./session";

const SCHEME = "agent-ls-before";
const TITLE = "Changes of the last turn";
const KEPT = "keptFiles";

export class TurnReview implements Disposable {
  private readonly changed = new EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  private turnId: string | undefined;
  private standing: ReviewedFile[] = [];
  private readonly subscriptions: Disposable;

  constructor(
    private readonly session: Session,
    private readonly memory: Memento,
  ) {
    this.subscriptions = Disposable.from(
      window.tabGroups.onDidChangeTabs(noteWhetherInFront),
      window.tabGroups.onDidChangeTabGroups(noteWhetherInFront),
      session.onDidReplace(() => this.refresh()),
      session.onDidAppend(({ event, turnId }) => {
        if (event.type === "turn_ended" && (event.changes ?? this.hasUndone(turnId))) this.refresh();
      }),
      workspace.registerTextDocumentContentProvider(SCHEME, {
        provideTextDocumentContent: (uri) =>
          this.standing.find((file) => Uri.parse(file.uri).path === uri.path)?.oldText ?? "",
      }),
    );
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  get files(): ChangedFile[] {
    return this.undecided.map((file) => ({ ...file, oldText: undefined }));
  }

  /** Shows one file's diff, or else those of all. */
  async open(fileUri?: string): Promise<void> {
    const files = this.undecided.filter(({ uri }) => uri === (fileUri ?? uri));
    const [first] = files;
    if (!first) throw new Error("No changes are waiting for a review.");
    if (fileUri && first.kind === "edit") {
      const [, before, now] = this.sidesOf(first);
      await commands.executeCommand("vscode.diff", before, now, `${first.path} (last turn)`);
    } else {
      await commands.executeCommand(
        "vscode.changes",
        TITLE,
        files.map((file) => this.sidesOf(file)),
      );
    }
  }

  async keep(fileUris: string[]): Promise<void> {
    await this.memory.update(KEPT, { turnId: this.turnId, uris: [...this.kept, ...fileUris] });
    await this.announce();
  }

  async takeBack(fileUri: string): Promise<void> {
    if (this.turnId) await this.session.takeBack(this.turnId, fileUri);
  }

  /** Gives the file that the keyboard is in, or else lets the user pick one. */
  async chosen(placeHolder: string): Promise<string | undefined> {
    const path = window.activeTextEditor?.document.uri.path;
    const items = this.undecided.map(({ uri, path }) => ({ uri, label: path }));
    if (!items.length) throw new Error("No changes are waiting for a review.");
    const active = items.find(({ uri }) => Uri.parse(uri).path === path);
    return (active ?? (await window.showQuickPick(items, { placeHolder })))?.uri;
  }

  private get kept(): string[] {
    const kept = this.memory.get<{ turnId?: string; uris: string[] }>(KEPT);
    return kept && kept.turnId === this.turnId ? kept.uris : [];
  }

  private get undecided(): ReviewedFile[] {
    return this.standing.filter(({ uri }) => !this.kept.includes(uri));
  }

  private sidesOf({ uri, kind, oldText }: ReviewedFile): [Uri, Uri | undefined, Uri | undefined] {
    const now = Uri.parse(uri);
    const isOnlyMoved = kind === "rename" && oldText === undefined;
    const before = isOnlyMoved ? now : Uri.from({ scheme: SCHEME, path: now.path, query: this.turnId });
    return [now, kind === "create" ? undefined : before, kind === "delete" ? undefined : now];
  }

  private hasUndone(turnId: string | undefined): boolean {
    const isAnUndo = ({ event }: Entry) => event.type === "files_restored" || event.type === "rewound";
    const { entries } = this.session;
    return entries.slice(entries.findLastIndex((entry) => entry.turnId !== turnId) + 1).some(isAnUndo);
  }

  private refresh(): void {
    const turnId = this.session.entries.findLast(({ event }) => event.type === "turn_ended" && event.changes)?.turnId;
    const reviewed = turnId ? this.session.review(turnId) : Promise.resolve([]);
    reviewed
      .then((files) => {
        [this.turnId, this.standing] = [turnId, files];
        return this.announce();
      })
      .catch(showError);
  }

  /** The list of a multi-file diff is fixed, so one that the user is looking at is opened anew. */
  private async announce(): Promise<void> {
    this.changed.fire();
    await commands.executeCommand("setContext", "agentLs.hasChanges", this.undecided.length > 0);
    const tabs = window.tabGroups.all.flatMap((group) => group.tabs).filter(isOurs);
    const wasInFront = tabs.some((tab) => tab.isActive && tab.group.isActive);
    await window.tabGroups.close(
      tabs.filter((tab) => !tab.isDirty),
      true,
    );
    if (wasInFront && this.undecided.length) await this.open();
  }
}

function isOurs(tab: Tab): boolean {
  return tab.label.startsWith(TITLE);
}

/** The keys that keep and take back must not work in other diffs, such as git's. */
function noteWhetherInFront(): void {
  const tab = window.tabGroups.activeTabGroup.activeTab;
  const isOneFile = tab?.input instanceof TabInputTextDiff && tab.input.original.scheme === SCHEME;
  void commands.executeCommand("setContext", "agentLs.inTurnReview", tab !== undefined && (isOneFile || isOurs(tab)));
}
