import type { FaultStatus } from "../../results";
import { watchAlways } from "./live";
import { useSignal } from "./signal";

const faults = watchAlways("fault/list");

export function useFaults(): FaultStatus[] {
  return useSignal(faults).result?.faults ?? [];
}
