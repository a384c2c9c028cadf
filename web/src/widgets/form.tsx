import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { useAction } from "./action";

interface FormProps {
  /** The words on its button. */
  verb: string;
  /** Gets the named fields that are not blank; those of the type "number" are numbers. */
  run: (values: Record<string, string | number>) => Promise<unknown>;
  children: ComponentChildren;
}

export function Form({ verb, run, children }: FormProps) {
  const form = useRef<HTMLFormElement>(null);
  const [busy, start] = useAction(() => {
    const fields = [...(form.current?.querySelectorAll<HTMLInputElement>("[name]") ?? [])];
    const given = fields.filter(({ value }) => value.trim() !== "");
    return run(
      Object.fromEntries(given.map((f) => [f.name, f.type === "number" ? f.valueAsNumber : f.value.trim()])),
    );
  });
  return (
    <form ref={form} class="fields" onSubmit={start}>
      {children}
      <button type="submit" class="primary" aria-busy={busy}>
        {verb}
      </button>
    </form>
  );
}

export interface FieldProps {
  name: string;
  label: string;
  /** What it holds to begin with. */
  initial?: string | number;
  hint?: string;
  isNumber?: boolean;
  required?: boolean;
  choices?: string[];
}

/** The server checks the values, and its words are shown. */
export function Field({ name, label, initial = "", hint, isNumber, required, choices }: FieldProps) {
  const [chosen, choose] = useState(initial || choices?.[0]);
  if (choices) {
    return (
      <label>
        <small>{label}</small>
        <select name={name} value={chosen} onChange={(event) => choose(event.currentTarget.value)}>
          {choices.map((choice) => (
            <option key={choice}>{choice}</option>
          ))}
        </select>
      </label>
    );
  }
  const kind = isNumber ? ({ type: "number", step: "any", min: 0 } as const) : {};
  return (
    <label>
      <small>{label}</small>
      <input name={name} defaultValue={String(initial)} placeholder={hint} required={required} {...kind} />
    </label>
  );
}
