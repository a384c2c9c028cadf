import { useLayoutEffect, useState } from "preact/hooks";

/** A value that lives outside the components, which are drawn again when it changes. */
export class Signal<T> {
  private readonly listeners = new Set<() => void>();

  constructor(public value: T) {}

  set(value: T): void {
    this.value = value;
    for (const listener of this.listeners) listener();
  }

  listen(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }
}

export function useSignal<T>(signal: Signal<T>): T {
  const [, redraw] = useState({});
  useLayoutEffect(() => signal.listen(() => redraw({})), [signal]);
  return signal.value;
}
