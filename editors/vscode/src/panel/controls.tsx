import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";

const ARMING_MS = 400;

export function Icon({ name }: { name: string }) {
  const spin = name === "loading" ? " codicon-modifier-spin" : "";
  return <span class={`codicon codicon-${name}${spin}`} aria-hidden="true" />;
}

interface IconButtonProps {
  icon: string;
  label: string;
  disabled?: boolean;
  onClick: () => void;
}

export function IconButton({ icon, label, disabled, onClick }: IconButtonProps) {
  return (
    <button
      class="quiet"
      title={label}
      aria-label={label}
      disabled={disabled}
      onClick={({ detail }) => {
        if (detail < 2) onClick(); // A double click counts once.
      }}
    >
      <Icon name={icon} />
    </button>
  );
}

/** Draws its content only while it is unfolded. */
export function Fold(props: { class: string; summary: ComponentChildren; children: ComponentChildren }) {
  const [open, setOpen] = useState(false);
  return (
    <details class={props.class} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{props.summary}</summary>
      {open && props.children}
    </details>
  );
}

/** False for a moment after a question appears, so that a click meant for something else cannot answer it. */
export function useArmed(): boolean {
  const [armed, setArmed] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setArmed(true), ARMING_MS);
    return () => clearTimeout(timer);
  }, []);
  return armed;
}

/** The Enter that confirms an input method's word does not count. */
export function isSubmit(event: KeyboardEvent): boolean {
  return event.key === "Enter" && !event.shiftKey && !event.isComposing;
}

export function focusComposer(): void {
  document.getElementById("composer")?.focus();
}
