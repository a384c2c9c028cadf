// Where racks and switches stand when the whole lab is shown, in millimetres.
import type { Layout } from "../lab/layout";
import { type Box, HEIGHT, WIDTH } from "./geometry";

const IN_A_ROW = 16;
const GAP = 130;
const PITCH = WIDTH + GAP;
const SWITCH_HEIGHT = 240;
const CABLE_ROOM = 560;

function neighbours(lab: Layout, name: string): string[] {
  return (
    lab.switches.get(name)?.peers.flatMap((peer) => (peer && "switch" in peer ? [peer.switch] : [])) ?? []
  );
}

/** The switches that stand in no rack, by how many cables lie between them and one. */
function tiers(lab: Layout): string[][] {
  const seen = new Set(lab.racks.keys());
  const found: string[][] = [];
  for (let tier = [...seen]; seen.size < lab.switches.size; found.push(tier)) {
    const reached = new Set(tier.flatMap((name) => neighbours(lab, name)));
    const unseen = [...lab.switches.keys()].filter((name) => !seen.has(name));
    tier = unseen.some((name) => reached.has(name)) ? unseen.filter((name) => reached.has(name)) : unseen;
    for (const name of tier) seen.add(name);
  }
  return found;
}

function inRows(names: string[]): string[][] {
  return Array.from({ length: Math.ceil(names.length / IN_A_ROW) }, (_, row) =>
    names.slice(row * IN_A_ROW, (row + 1) * IN_A_ROW),
  );
}

/** A rack's box is its top edge. A switch that serves one row of racks stands over it, and others on top. */
export function planFloor(lab: Layout): { boxes: Map<string, Box>; width: number; height: number } {
  const width = PITCH * Math.min(IN_A_ROW, Math.max(10, lab.racks.size, lab.switches.size - lab.racks.size));
  const boxes = new Map<string, Box>();
  let y = lab.switches.size > lab.racks.size ? 20 : CABLE_ROOM;
  const place = (row: string[], pitch: number, height: number) => {
    const left = (width - row.length * pitch + GAP) / 2;
    for (const [index, name] of row.entries()) {
      boxes.set(name, { x: left + index * pitch, y, width: pitch - GAP, height });
    }
  };
  const placeTier = (names: string[]) => {
    for (const row of inRows(names)) {
      place(row, Math.min(2 * PITCH, width / row.length), SWITCH_HEIGHT);
      y += SWITCH_HEIGHT + GAP;
    }
    if (names.length > 0) y += CABLE_ROOM - GAP;
  };

  const rows = inRows([...lab.racks.keys()]);
  const [nearest = [], ...further] = tiers(lab);
  const rowServedBy = (name: string) => {
    const served = rows.filter((row) => neighbours(lab, name).some((other) => row.includes(other)));
    return served.length === 1 ? served[0] : undefined;
  };
  further.reverse().forEach(placeTier);
  placeTier(nearest.filter((name) => !rowServedBy(name)));
  for (const row of rows) {
    placeTier(nearest.filter((name) => rowServedBy(name) === row));
    place(row, PITCH, 0);
    y += HEIGHT + 3 * GAP;
  }
  return { boxes, width, height: y - 2 * GAP };
}
