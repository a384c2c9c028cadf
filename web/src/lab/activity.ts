// What the blades are doing, which most views show.
import type { BladeMachine, BladeProcess } from "../../results";
import { watchAlways } from "./live";
import { useSignal } from "./signal";

const machines = watchAlways("blade/list");
const processes = watchAlways("ps");

export function useMachines(): Map<string, BladeMachine> {
  return new Map(useSignal(machines).result?.blades.map((machine) => [machine.blade, machine]));
}

export function useProcesses(): BladeProcess[] {
  return useSignal(processes).result?.processes ?? [];
}

/** The different names of a blade's processes. */
export function programsOn(all: BladeProcess[], blade: string): string {
  return [...new Set(all.filter((process) => process.blade === blade).map(({ name }) => name))].join(", ");
}
