// Controls that change the lab. They show what the lab then reports, never what was asked for.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { wordsOf } from "../lab/rest";
import { toast } from "./toasts";

type Run = (event: Event) => Promise<unknown>;

/** Gives whether it is under way, and a function that starts it unless it is. */
export function useAction(run: Run): [boolean, (event: Event) => void] {
  const [busy, setBusy] = useState(false);
  const start = (event: Event) => {
    event.preventDefault();
    if (busy) return;
    setBusy(true);
    toast("");
    run(event)
      .catch((error: unknown) => toast(wordsOf(error)))
      .finally(() => setBusy(false));
  };
  return [busy, start];
}

interface ActionProps {
  run: Run;
  tone?: "primary" | "danger";
  children: ComponentChildren;
}

// A busy button is not disabled, which would take the keyboard's focus from it.
export function Action({ run, tone, children }: ActionProps) {
  const [busy, start] = useAction(run);
  return (
    <button type="button" class={tone} aria-busy={busy} onClick={start}>
      {children}
    </button>
  );
}

export function Toggle({
  on,
  label,
  set,
}: {
  on: boolean;
  label: string;
  set: (on: boolean) => Promise<unknown>;
}) {
  const [busy, start] = useAction(() => set(!on));
  return (
    <button
      type="button"
      class="toggle"
      role="switch"
      aria-checked={on}
      aria-label={label}
      title={label}
      aria-busy={busy}
      onClick={start}
    />
  );
}
