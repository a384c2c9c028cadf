// Where things are in a rack. Lengths are millimetres, from the top left corner of its frame.
import type { Rack } from "../lab/layout";

// Open Rack v3: a frame of 600 by 2286 mm holds 44 units of 48 mm, for equipment 537 mm wide.
export const WIDTH = 600;
export const OU = 48;
export const HEIGHT = 2286;
const UNITS = 44;
const BAY_WIDTH = 537;
export const BAY_LEFT = (WIDTH - BAY_WIDTH) / 2;
export const BAY_TOP = (HEIGHT - UNITS * OU) / 2;

// Units, counted from the top. The two below the switches are left free for CnuasLink's cables.
const CABLE_UNIT = 2;
const HOST_UNIT = 4;
const FIRST_BLADE_UNIT = 5;
const POWER_UNITS = 3;
const BLADE_UNITS = UNITS - FIRST_BLADE_UNIT - POWER_UNITS;
/** What a close-up keeps of the empty units at the bottom. */
const STUB_UNITS = 1;

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Elevation {
  height: number;
  /** How many units are drawn, and how many empty ones are left out. */
  units: number;
  omitted: number;
  bay: Box;
  rdmaSwitch: Box;
  peerSwitch: Box;
  cableSpace: Box;
  host: Box;
  blades: Box[];
  supplies: Box;
  batteries: Box;
}

function slot(unit: number, units = 1): Box {
  return { x: BAY_LEFT, y: BAY_TOP + unit * OU, width: BAY_WIDTH, height: units * OU };
}

/** Divides a box into cells, row by row. */
export function cells(box: Box, count: number, columns = count): Box[] {
  const width = box.width / columns;
  const height = box.height / Math.ceil(count / columns);
  return Array.from({ length: count }, (_, index) => ({
    x: box.x + (index % columns) * width,
    y: box.y + Math.floor(index / columns) * height,
    width,
    height,
  }));
}

export function inset(box: Box, across: number, down = across): Box {
  return { x: box.x + across, y: box.y + down, width: box.width - 2 * across, height: box.height - 2 * down };
}

/** Blades are 2 OU and full width while they fit, and then sleds side by side. */
export function elevationOf(rack: Rack, closeUp: boolean): Elevation {
  const count = rack.blades.length;
  const bladeUnits = count * 2 <= 3 * BLADE_UNITS ? 2 : 1;
  const columns = count * 2 <= BLADE_UNITS ? 1 : Math.max(3, Math.ceil(count / BLADE_UNITS));
  const taken = Math.ceil(count / columns) * bladeUnits;
  const power = FIRST_BLADE_UNIT + taken;
  const units = closeUp ? Math.min(UNITS, power + POWER_UNITS + STUB_UNITS) : UNITS;
  return {
    height: closeUp ? BAY_TOP + units * OU + BAY_LEFT : HEIGHT,
    units,
    omitted: UNITS - units,
    bay: slot(0, units),
    rdmaSwitch: slot(0),
    peerSwitch: slot(1),
    cableSpace: slot(CABLE_UNIT, HOST_UNIT - CABLE_UNIT),
    host: slot(HOST_UNIT),
    blades: cells(slot(FIRST_BLADE_UNIT, taken), count, columns),
    supplies: slot(power),
    batteries: slot(power + 1, 2),
  };
}

/** The number on the frame beside a unit, which counts from the floor. */
export function unitNumber(unitFromTop: number): number {
  return UNITS - unitFromTop;
}

/** A switch's sockets, to the right of its name. */
export function socketsOf(box: Box, count: number): Box[] {
  const area = { x: box.x + 170, y: box.y + 9, width: box.width - 180, height: box.height - 18 };
  const columns = count <= 20 ? Math.max(count, 10) : Math.ceil(count / 2);
  return cells(area, count, columns).map((cell) => inset(cell, cell.width * 0.1, 2));
}

export function middle(box: Box): [number, number] {
  return [box.x + box.width / 2, box.y + box.height / 2];
}

/** A path through the points, with its corners rounded as a cable's are. */
export function cablePath(points: [number, number][], radius = 16): string {
  const toward = ([x, y]: [number, number], [toX, toY]: [number, number]) => {
    const share = Math.min(0.5, radius / (Math.hypot(toX - x, toY - y) || 1));
    return `${x + (toX - x) * share} ${y + (toY - y) * share}`;
  };
  return points
    .map((point, index) => {
      const [before, after] = [points[index - 1], points[index + 1]];
      if (!before || !after) return `${before ? "L" : "M"}${point.join(" ")}`;
      return `L${toward(point, before)}Q${point.join(" ")} ${toward(point, after)}`;
    })
    .join("");
}
