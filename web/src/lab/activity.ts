// What the blades are doing, which most views show.
import { watchAlways } from "./live";
import { useSignal } from "./signal";

export interface Machine {
  blade: string;
  mode: "host" | "guest" | "soft-roce";
  state: "stopped" | "booting" | "running" | "stopping";
}

export interface Process {
  blade: string;
  pid: number;
  name: string;
}

const machines = watchAlways<{ blades: Machine[] }>("blade/list");
const processes = watchAlways<{ processes: Process[] }>("ps");

export function useMachines(): Map<string, Machine> {
  return new Map(useSignal(machines).result?.blades.map((machine) => [machine.blade, machine]));
}

export function useProcesses(): Process[] {
  return useSignal(processes).result?.processes ?? [];
}

/** The different names of a blade's processes. */
export function programsOn(all: Process[], blade: string): string {
  return [...new Set(all.filter((process) => process.blade === blade).map(({ name }) => name))].join(", ");
}
