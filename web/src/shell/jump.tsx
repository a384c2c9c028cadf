// Goes to a blade or a switch by name. "/" puts the cursor here.
import { useEffect, useRef } from "preact/hooks";
import { layout } from "../lab/layout";
import { useSignal } from "../lab/signal";
import { toast } from "../widgets/toasts";
import { href } from "./address";

export function Jump() {
  const lab = useSignal(layout);
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      input.current?.focus();
    };
    document.addEventListener("keydown", onKey);
    return () => document.removeEventListener("keydown", onKey);
  }, []);

  const places = new Map<string, string>();
  for (const name of lab?.switches.keys() ?? []) places.set(name, "switches");
  for (const name of lab?.blades.keys() ?? []) places.set(name, "blades");

  const go = (event: Event) => {
    event.preventDefault();
    if (!input.current) return;
    const name = input.current.value.trim();
    const view = places.get(name);
    if (!view) return toast(`There is no blade or switch named ${name}.`);
    location.hash = href(view, name);
    input.current.value = "";
  };
  return (
    <form class="jump" onSubmit={go}>
      <input ref={input} list="places" required placeholder="Go to…" aria-label="Go to a blade or switch" />
      <kbd>/</kbd>
      <datalist id="places">
        {[...places].map(([name, view]) => (
          <option key={name} value={name} label={view === "blades" ? "blade" : "switch"} />
        ))}
      </datalist>
    </form>
  );
}
