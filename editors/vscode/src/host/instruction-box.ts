/** Asks for an instruction at the code. A comment thread is the only input that an extension can put there. */

import { setTimeout as delay } from "node:timers/promises";
import {
  commands,
  type CommentController,
  type CommentReply,
  comments,
  type Disposable,
  Range,
  type TextDocument,
  type TextEditor,
  window,
  workspace,
} from "vscode";

const ARRIVAL_MS = 80;
const PATIENCE_MS = 3000;

export class InstructionBox implements Disposable {
  /** Only disposing of it closes the box. The next is made ahead, or the editor would draw other threads twice. */
  private controller = newController();
  private resolve: ((text: string | undefined) => void) | undefined;

  dispose(): void {
    this.close();
    this.controller.dispose();
  }

  /** The box opens above the line. There is no answer if the user cancels. */
  async ask(editor: TextEditor, line: number, placeHolder: string): Promise<string | undefined> {
    this.close();
    const anchor = new Range(Math.max(line - 1, 0), 0, Math.max(line - 1, 0), 0);
    const { controller } = this;
    controller.options = { placeHolder, prompt: placeHolder };
    const answer = new Promise<string | undefined>((resolve) => (this.resolve = resolve));
    const isOffered = await offer(controller, editor.document, anchor);
    if (this.controller !== controller) return answer;
    if (isOffered) await commands.executeCommand("workbench.action.addComment", { range: asTheWorkbenchHasIt(anchor) });
    else this.close(await window.showInputBox({ placeHolder }));
    const text = await answer;
    await window.showTextDocument(editor.document, editor.viewColumn);
    return text;
  }

  submit({ text }: CommentReply): void {
    this.close(text.trim() || undefined);
  }

  close(text?: string): void {
    if (!this.resolve) return;
    this.controller.dispose();
    this.controller = newController();
    this.resolve(text);
    this.resolve = undefined;
  }
}

function newController(): CommentController {
  return comments.createCommentController("agentLs.instruction", "agent-ls");
}

/** Resolves once the editor takes a comment at this range. It never does if the user has switched comments off. */
async function offer(controller: CommentController, document: TextDocument, range: Range): Promise<boolean> {
  const wasAsked = new Promise<boolean>((resolve) => {
    controller.commentingRangeProvider = {
      provideCommentingRanges: (asked) => {
        if (asked !== document) return [];
        setTimeout(() => resolve(true), ARRIVAL_MS);
        return [range];
      },
    };
  });
  const isVisible = workspace.getConfiguration("comments").get<boolean>("visible", true);
  return isVisible && Promise.race([wasAsked, delay(PATIENCE_MS, false)]);
}

/** A range inside a command's argument is not converted on its way. */
function asTheWorkbenchHasIt({ start }: Range) {
  return { startLineNumber: start.line + 1, startColumn: 1, endLineNumber: start.line + 1, endColumn: 1 };
}
