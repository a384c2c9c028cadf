import { watchAlways } from "./live";
import { useSignal } from "./signal";

export interface Fault {
  id: number;
  blade: string;
  device: string;
  state: "waiting" | "active" | "over";
  /** As on the command line. */
  options: string;
  counters: Record<string, number>;
}

const faults = watchAlways<{ faults: Fault[] }>("fault/list");

export function useFaults(): Fault[] {
  return useSignal(faults).result?.faults ?? [];
}
