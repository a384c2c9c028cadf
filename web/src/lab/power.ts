// The racks' power shelves, which only a managed lab has. A reading is null while its module is silent.
import type { Bbu, Psu, ShelfStatus } from "../../results";
import { watchAlways } from "./live";
import { useSignal } from "./signal";
import { HISTORY_SECONDS } from "./traffic";

const shelves = watchAlways("shelf/status");

/** Every shelf at each change in the last minute. */
export const powerHistory: { seconds: number; shelves: ShelfStatus[] }[] = [];
shelves.listen(() => {
  const seconds = performance.now() / 1000;
  powerHistory.push({ seconds, shelves: shelves.value.result?.shelves ?? [] });
  powerHistory.splice(
    0,
    powerHistory.findIndex((each) => each.seconds >= seconds - HISTORY_SECONDS),
  );
});

export function useShelves(): ShelfStatus[] {
  return useSignal(shelves).result?.shelves ?? [];
}

export type Module = Psu | Bbu;

export type Health = "good" | "warn" | "bad" | "idle";

export function healthOf(module: Module): Health {
  if (module.state === "dead" || module.fault !== "none") return "bad";
  if (module.state !== "running" || module.activity === null) return "idle";
  return module.alarms.length > 0 || module.activity === "discharging" ? "warn" : "good";
}

/** What feeds the rack. */
export function sourceOf(shelf: ShelfStatus): [Health, string] {
  if (!shelf.bus_live) return ["bad", "no power"];
  return shelf.mains && !shelf.battery_power ? ["good", "on mains"] : ["warn", "on battery"];
}
