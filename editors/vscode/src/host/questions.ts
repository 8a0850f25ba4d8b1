/** The server's requests that wait for the user. They are held here, so that the panel may come and go. */

import { type CancellationToken, EventEmitter } from "vscode";
import type { PendingApproval } from "../panel-api";
import type { ApproveParams, ApproveResult, AskParams, AskResult } from "../protocol";

class Waiting<Question, Answer> {
  private readonly open = new Map<string, { question: Question; resolve: (answer: Answer) => void }>();

  constructor(
    private readonly withdrawn: Answer,
    private readonly changed: () => void,
  ) {}

  get all(): Question[] {
    return [...this.open.values()].map(({ question }) => question);
  }

  get(id: string): Question | undefined {
    return this.open.get(id)?.question;
  }

  add(id: string, question: Question, token: CancellationToken): Promise<Answer> {
    if (token.isCancellationRequested) return Promise.resolve(this.withdrawn);
    return new Promise((resolve) => {
      this.open.set(id, { question, resolve });
      token.onCancellationRequested(() => this.settle(id));
      this.changed();
    });
  }

  settle(id: string, answer: Answer = this.withdrawn): void {
    this.open.get(id)?.resolve(answer);
    if (this.open.delete(id)) this.changed();
  }

  clear(): void {
    for (const id of this.open.keys()) this.settle(id);
  }
}

export class Questions {
  private readonly changed = new EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  readonly approvals = new Waiting<PendingApproval, ApproveResult>({ decision: "cancel" }, () => this.changed.fire());
  readonly asks = new Waiting<AskParams, AskResult>({}, () => this.changed.fire());

  get pending(): boolean {
    return this.approvals.all.length + this.asks.all.length > 0;
  }

  toggleHunk(approvalId: string, hunkId: string): void {
    const approval = this.approvals.get(approvalId);
    if (!approval) return;
    const skipped = approval.skippedHunks;
    approval.skippedHunks = skipped.includes(hunkId) ? skipped.filter((id) => id !== hunkId) : [...skipped, hunkId];
    this.changed.fire();
  }

  /** An allowance covers only the hunks that the user has kept. */
  decide(approvalId: string, answer: ApproveResult): void {
    const approval = this.approvals.get(approvalId);
    if (!approval) return;
    const { params, skippedHunks } = approval;
    const partial = answer.decision === "allow" && skippedHunks.length > 0;
    const hunks = partial ? hunkIds(params).filter((id) => !skippedHunks.includes(id)) : undefined;
    this.approvals.settle(approvalId, { ...answer, hunks });
  }

  clear(): void {
    this.approvals.clear();
    this.asks.clear();
  }
}

function hunkIds(params: ApproveParams): string[] {
  return (params.changes ?? []).flatMap((file) => file.hunks.map((hunk) => hunk.id));
}
