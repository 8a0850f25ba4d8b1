/** Asks for an instruction at the code. A comment thread is the only input that an extension can put there. */

import { setTimeout as delay } from "node:timers/promises";
import {
  commands,
  type CommentController,
  type CommentReply,
  comments,
  type Disposable,
  Range,
  type TextEditor,
  window,
} from "vscode";

const OPENING_TRIES = 20;
const RETRY_MS = 50;

export class InstructionBox implements Disposable {
  private asking: { controller: CommentController; resolve: (text: string | undefined) => void } | undefined;

  dispose(): void {
    this.close();
  }

  /** The box opens above the line. There is no answer if the user cancels. */
  async ask(editor: TextEditor, line: number, placeHolder: string): Promise<string | undefined> {
    this.close();
    const anchor = new Range(Math.max(line - 1, 0), 0, Math.max(line - 1, 0), 0);
    // A controller of its own, so that disposing of it closes the box and takes the mark out of the margin.
    const controller = comments.createCommentController("agentLs.instruction", "agent-ls");
    controller.options = { placeHolder, prompt: placeHolder };
    controller.commentingRangeProvider = {
      provideCommentingRanges: (document) => (document === editor.document ? [anchor] : []),
    };
    const answer = new Promise<string | undefined>((resolve) => (this.asking = { controller, resolve }));
    if (!(await opened(anchor))) {
      this.close(await window.showInputBox({ placeHolder })); // The user has switched comments off.
    }
    const text = await answer;
    await window.showTextDocument(editor.document, editor.viewColumn);
    return text;
  }

  submit({ text }: CommentReply): void {
    this.close(text.trim() || undefined);
  }

  close(text?: string): void {
    const asking = this.asking;
    this.asking = undefined;
    asking?.controller.dispose();
    asking?.resolve(text);
  }
}

/** The editor takes a moment to learn of the new range, and until then the command fails. */
async function opened(range: Range): Promise<boolean> {
  for (let tries = 0; tries < OPENING_TRIES; tries++) {
    try {
      await commands.executeCommand("workbench.action.addComment", { range });
      return true;
    } catch {
      await delay(RETRY_MS);
    }
  }
  return false;
}
