// The racks' power shelves, which only a managed lab has. A reading is null while its module is silent.
import { watchAlways } from "./live";
import { useSignal } from "./signal";
import { HISTORY_SECONDS } from "./traffic";

export interface Module {
  module: string;
  state: "starting" | "running" | "pulled" | "dead";
  fault: string;
  activity: string | null;
  alarms: string[];
}

export interface Supply extends Module {
  output_power: number | null;
  input_voltage: number | null;
  fan: number | null;
}

export interface Battery extends Module {
  charge: number | null;
  current: number | null;
  temperature: number | null;
}

export interface Shelf {
  rack: string;
  mains: boolean;
  bus_live: boolean;
  load: number;
  load_is_fixed: boolean;
  battery_speed: number;
  output_power: number | null;
  battery_power: number | null;
  bus_voltage: number | null;
  charge: number | null;
  psus: Supply[];
  bbus: Battery[];
}

const shelves = watchAlways<{ shelves: Shelf[] }>("shelf/status");

/** Every shelf at each change in the last minute. */
export const powerHistory: { seconds: number; shelves: Shelf[] }[] = [];
shelves.listen(() => {
  const seconds = performance.now() / 1000;
  powerHistory.push({ seconds, shelves: shelves.value.result?.shelves ?? [] });
  powerHistory.splice(
    0,
    powerHistory.findIndex((each) => each.seconds >= seconds - HISTORY_SECONDS),
  );
});

export function useShelves(): Shelf[] {
  return useSignal(shelves).result?.shelves ?? [];
}

export type Health = "good" | "warn" | "bad" | "idle";

export function healthOf(module: Module): Health {
  if (module.state === "dead" || module.fault !== "none") return "bad";
  if (module.state !== "running" || module.activity === null) return "idle";
  return module.alarms.length > 0 || module.activity === "discharging" ? "warn" : "good";
}

/** What feeds the rack. */
export function sourceOf(shelf: Shelf): [Health, string] {
  if (!shelf.bus_live) return ["bad", "no power"];
  return shelf.mains && !shelf.battery_power ? ["good", "on mains"] : ["warn", "on battery"];
}
