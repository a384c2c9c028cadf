// The part of the address after "#" says which view is shown, and of what: #/switches/a/3.
import { Signal } from "../lab/signal";

function wordsInAddress(): string[] {
  try {
    return location.hash.split("/").slice(1).filter(Boolean).map(decodeURIComponent);
  } catch {
    return [location.hash];
  }
}

export const address = new Signal(wordsInAddress());
window.addEventListener("hashchange", () => address.set(wordsInAddress()));

export function href(...words: (string | number)[]): string {
  return `#/${words.map(encodeURIComponent).join("/")}`;
}
