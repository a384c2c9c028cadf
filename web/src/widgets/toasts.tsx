// What went wrong with something that the user asked for. It stays until it is dismissed or replaced.
import { Signal, useSignal } from "../lab/signal";
import { Prose } from "./page";

const message = new Signal("");

export function toast(words: string): void {
  message.set(words);
}

export function Toasts() {
  const words = useSignal(message);
  if (!words) return null;
  return (
    <div class="toast" role="alert">
      <p>
        <Prose text={words} />
      </p>
      <button type="button" onClick={() => toast("")}>
        Dismiss
      </button>
    </div>
  );
}
