// The campus as src/predict/facility/web_scene.cc writes it. Lengths are metres: x east, y north and z up.

export type Triple = [number, number, number];
export type Ground = [x: number, y: number, width: number, depth: number];

export interface Load {
  racks: number;
  it_w: number;
  operating_it_w: number;
  facility_w: number;
  generators: number;
  heat_rejection_units: number;
}

export interface Solid {
  form: "box" | "cylinder" | "ball";
  colour: number;
  centre: Triple;
  size: Triple;
}

export interface Row {
  racks: number;
  first: Triple;
  pitch: number;
  size: Triple;
  rated_w: number;
  power_w: number;
}

export interface Hall extends Load {
  name: string;
  ground: Ground;
  floor: number;
  rows: Row[];
  emulated: { rack: string; top: Triple }[];
}

export interface Building extends Load {
  name: string;
  ground: Ground;
  height: number;
  halls: Hall[];
}

export interface Campus extends Load {
  name: string;
  ground: Ground;
  pue: number;
  solids: Solid[];
  models: { solids: Solid[]; copies: { origin: Triple; turned: boolean }[] }[];
  buildings: Building[];
}

export function shareOfRating(load: Load): number {
  return load.it_w > 0 ? load.operating_it_w / load.it_w : 0;
}

// From idle to full. It darkens all the way, so it also reads without colour vision.
export const LOAD_COLOURS = ["#fff3b0", "#fdc35a", "#f4792f", "#cf2f27", "#7a0d2b"];

/** As CSS, for a share from 0 to 1. */
export function loadColour(share: number): string {
  const place = Math.min(Math.max(share, 0), 0.9999) * (LOAD_COLOURS.length - 1);
  const channel = (shift: number) => {
    const [from = 0, to = 0] = LOAD_COLOURS.slice(Math.floor(place)).map(
      (colour) => (parseInt(colour.slice(1), 16) >> shift) & 0xff,
    );
    return Math.round(from + (to - from) * (place % 1));
  };
  return `rgb(${[16, 8, 0].map(channel).join(",")})`;
}
