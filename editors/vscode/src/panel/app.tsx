import { useLayoutEffect, useRef } from "preact/hooks";
import type { PanelState } from "../panel-api";
import { Approval } from "./approval";
import { Ask } from "./ask";
import { Changes } from "./changes";
import { Composer } from "./composer";
import { Icon } from "./controls";
import type { Item } from "./items";
import { Activity, ConnectionProblem, StatusLine } from "./status";
import { Transcript } from "./transcript";
import { Waiting } from "./waiting";

const NEAR_THE_END = 24;

export function App({ state, items }: { state: PanelState; items: Item[] }) {
  const { connection, approvals, asks } = state;
  const { scroller, follow } = useFollowing();
  const newest = approvals.at(-1)?.params.approvalId ?? asks.at(-1)?.askId ?? connection.state;
  const needsUser = approvals.length + asks.length > 0 || connection.state === "down";
  useLayoutEffect(() => {
    if (needsUser) follow();
  }, [newest]);

  return (
    <>
      <main ref={scroller} tabIndex={0}>
        <div class="content">
          {!items.length && connection.state === "ready" && <Welcome />}
          <Transcript items={items} busy={state.running && !needsUser} />
          {approvals.map((approval) => (
            <Approval key={approval.params.approvalId} approval={approval} />
          ))}
          {asks.map((ask) => (
            <Ask key={ask.askId} ask={ask} />
          ))}
          <ConnectionProblem connection={connection} />
        </div>
      </main>
      <Activity state={state} items={items} />
      {state.changes.length > 0 && !state.running && <Changes files={state.changes} />}
      {state.status?.waiting && <Waiting messages={state.status.waiting} isBlocked={needsUser} />}
      <Composer state={state} onSend={follow} />
      {state.status && <StatusLine status={state.status} />}
    </>
  );
}

/** Keeps the end of the conversation in view, unless the user has scrolled up or unfolded something to read it. */
function useFollowing() {
  const scroller = useRef<HTMLElement>(null);
  const following = useRef(true);

  function follow() {
    following.current = true;
    scroller.current?.scrollTo({ top: scroller.current.scrollHeight });
  }

  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element?.firstElementChild) return;
    let lastTop = 0;
    element.addEventListener("scroll", () => {
      const atEnd = element.scrollHeight - element.scrollTop - element.clientHeight < NEAR_THE_END;
      following.current = atEnd || (following.current && element.scrollTop >= lastTop);
      lastTop = element.scrollTop;
    });
    element.addEventListener("click", ({ target }) => {
      const unfolding = target instanceof Element && target.closest(".transcript details:not([open]) > summary");
      if (unfolding && element.scrollHeight > element.clientHeight) following.current = false;
    });
    const observer = new ResizeObserver(() => {
      if (following.current) follow();
    });
    observer.observe(element);
    observer.observe(element.firstElementChild);
  }, []);

  return { scroller, follow };
}

function Welcome() {
  return (
    <div class="welcome">
      <Icon name="comment-discussion" />
      <p>Ask about your code, or describe a change. The agent sees your unsaved edits too.</p>
      <p>
        <code>@</code> attaches a file, and <code>/help</code> lists the commands.
      </p>
    </div>
  );
}
