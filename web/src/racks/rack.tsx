// One rack from the front: close up, where each piece is a link, or from afar, where the whole is.

import type { ComponentChildren } from "preact";
import type { BladeMachine, BladeProcess, BladeStatus, FaultStatus, ShelfStatus } from "../../results";
import { programsOn } from "../lab/activity";
import type { Rack } from "../lab/layout";
import { usePeerPorts } from "../lab/peers";
import { healthOf, type Module, sourceOf } from "../lab/power";
import { type Look, lookOf, type Traffic, worstOf } from "../lab/traffic";
import { href } from "../shell/address";
import { bitRate, measured, watts } from "../widgets/format";
import {
  BAY_LEFT,
  type Box,
  cablePath,
  cells,
  type Elevation,
  inset,
  middle,
  OU,
  socketsOf,
  unitNumber,
  WIDTH,
} from "./geometry";

/** All that changes in the drawing. */
export interface Scene {
  traffic: Traffic;
  machines: Map<string, BladeMachine>;
  processes: BladeProcess[];
  faults: FaultStatus[];
  shelves: ShelfStatus[];
}

interface RackProps {
  rack: Rack;
  elevation: Elevation;
  scene: Scene;
}

/** The room for cables on each side of a rack. */
export const LANES = 76;

export function shortened(text: string, letters: number): string {
  return text.length > letters ? `${text.slice(0, letters - 1)}…` : text;
}

function isSled(box: Box): boolean {
  return box.width < WIDTH / 2;
}

function bladeLook(blade: BladeStatus, { traffic }: Scene): Look {
  return worstOf(blade.adapters.map((adapter) => lookOf(traffic.at(adapter))));
}

function caseLook(blade: BladeStatus, scene: Scene): Look | "off" | "faulty" {
  if (scene.machines.get(blade.name)?.state === "stopped") return "off";
  const look = bladeLook(blade, scene);
  return look !== "cut" && scene.faults.some((fault) => fault.blade === blade.name) ? "faulty" : look;
}

export function portLooks({ name, peers }: Rack["switch"], traffic: Traffic): Look[] {
  return peers.map((peer, port) => lookOf(traffic.at({ switch: name, port }), !!peer));
}

interface UnitProps {
  box: Box;
  label: string;
  to?: string;
  look?: string;
  children?: ComponentChildren;
}

function Unit({ box, label, to, look = "", children }: UnitProps) {
  const body = (
    <g class={`unit ${look}`}>
      <title>{label}</title>
      <rect class="case" {...inset(box, 2)} rx={5} />
      {children}
    </g>
  );
  return to ? (
    <a href={to} aria-label={label}>
      {body}
    </a>
  ) : (
    body
  );
}

function Caption({ box, children }: { box: Box; children: string }) {
  return (
    <text class="caption" x={box.x + 18} y={box.y + OU / 2}>
      {children}
    </text>
  );
}

export function Sockets({ boxes, looks }: { boxes: Box[]; looks: Look[] }) {
  return (
    <>
      {boxes.map((box, port) => (
        <rect key={`${box.x} ${box.y}`} class={`socket ${looks[port] ?? "empty"}`} {...box} rx={3} />
      ))}
    </>
  );
}

function BladeUnit({ blade, box, scene }: { blade: BladeStatus; box: Box; scene: Scene }) {
  const state = scene.machines.get(blade.name)?.state ?? "running";
  const look = bladeLook(blade, scene);
  const programs = programsOn(scene.processes, blade.name);
  const fault = scene.faults.find((each) => each.blade === blade.name);
  const trouble =
    state !== "running" ? state : look === "cut" ? "link down" : fault && `fault ${fault.options}`;
  const sum = (way: "rx" | "tx") => blade.adapters.reduce((all, at) => all + scene.traffic.at(at)[way], 0);
  const [sent, received] = [sum("rx"), sum("tx")];
  const [x, y] = middle(box);
  const right = box.x + box.width;
  const label = `Blade ${blade.name}, ${trouble || programs || "idle"}`;
  return (
    <Unit box={box} label={label} to={href("blades", blade.name)} look={caseLook(blade, scene)}>
      {isSled(box) ? (
        <text class="name sled" x={x} y={y}>
          {shortened(blade.name, Math.floor(box.width / 14))}
        </text>
      ) : (
        <>
          <rect class={`socket ${look}`} x={box.x + 14} y={y - 13} width={30} height={26} rx={3} />
          <text class="name" x={box.x + 62} y={y - 15}>
            {shortened(blade.name, 14)}
          </text>
          <text class={trouble ? "detail trouble" : "detail"} x={box.x + 62} y={y + 19}>
            {shortened(trouble || programs || blade.address, 32)}
          </text>
          {look === "busy" && (
            <text class="rate" x={right - 60} y={y - 15}>
              {sent >= received ? `↑ ${bitRate(sent)}` : `↓ ${bitRate(received)}`}
            </text>
          )}
        </>
      )}
    </Unit>
  );
}

/** Up from the switch, over the top of the frame, and down its left side. No two cross. */
function RdmaCables({ rack, elevation, scene }: RackProps) {
  const sockets = socketsOf(elevation.rdmaSwitch, rack.switch.peers.length);
  const ends = rack.blades.flatMap((blade, index) =>
    blade.adapters.map((adapter, order) => ({ adapter, order, box: elevation.blades[index] })),
  );
  const pitch = Math.min(9, (LANES - 8) / ends.length);
  return (
    <g class="rdma">
      {ends.map(({ adapter, order, box }, lane) => {
        const socket = sockets[adapter.port];
        if (!socket || !box || adapter.switch !== rack.name) return null;
        const [x] = middle(socket);
        const over = elevation.bay.y - 14 - lane * pitch;
        const side = -10 - lane * pitch;
        const y = middle(box)[1] + Math.min(order * pitch, 12);
        const points: [number, number][] = [
          [x, socket.y],
          [x, over],
          [side, over],
          [side, y],
          [BAY_LEFT + (isSled(box) ? 2 : 14), y],
        ];
        return (
          <path
            key={adapter.port}
            class={`cable ${lookOf(scene.traffic.at(adapter))}`}
            d={cablePath(points)}
          />
        );
      })}
    </g>
  );
}

/** Down from the CnuasLink switch into the free units, and down the frame's right side. */
function PeerFabric({ rack, elevation: { peerSwitch, cableSpace, blades } }: Omit<RackProps, "scene">) {
  const ports = usePeerPorts(rack.name);
  const sockets = socketsOf(peerSwitch, ports.length);
  const cabled = ports.filter(({ blade }) => blade !== null);
  const pitch = Math.min(9, (LANES - 8) / cabled.length);
  return (
    <g class="peer">
      <Unit box={peerSwitch} label={`CnuasLink switch ${rack.name}`} to={href("switches", rack.name, "link")}>
        <Caption box={peerSwitch}>CnuasLink</Caption>
        <Sockets boxes={sockets} looks={ports.map(({ look }) => look)} />
      </Unit>
      {cabled.map(({ port, blade, look }, lane) => {
        const [socket, box] = [sockets[port], blades[rack.blades.findIndex(({ name }) => name === blade)]];
        if (!socket || !box) return null;
        const [[x], [, y]] = [middle(socket), middle(box)];
        const under = cableSpace.y + cableSpace.height - 14 - lane * pitch;
        const side = WIDTH + 10 + lane * pitch;
        const points: [number, number][] = [
          [x, socket.y + socket.height],
          [x, under],
          [side, under],
          [side, y],
          [WIDTH - BAY_LEFT - (isSled(box) ? 2 : 14), y],
        ];
        return (
          <g key={port} class="lead">
            {!isSled(box) && (
              <rect
                class={`socket ${look}`}
                x={box.x + box.width - 44}
                y={y - 13}
                width={30}
                height={26}
                rx={3}
              />
            )}
            <path class={`cable ${look}`} d={cablePath(points)} />
          </g>
        );
      })}
    </g>
  );
}

/** `levels` fill the modules from the bottom. Without any, the lab does not emulate them. */
function Modules({ box, modules = [], levels }: { box: Box; modules?: Module[]; levels?: number[] }) {
  return (
    <>
      {cells({ ...box, x: box.x + 168, width: box.width - 176 }, 6).map((cell, index) => {
        const [slot, module] = [inset(cell, 3, 9), modules[index]];
        const height = slot.height * (levels?.[index] ?? 1);
        return (
          <g key={cell.x} class={module && healthOf(module)}>
            <rect class="module" {...slot} rx={3} />
            {module && (
              <rect class="level" {...slot} y={slot.y + slot.height - height} height={height} rx={3} />
            )}
          </g>
        );
      })}
    </>
  );
}

function Power({ rack, elevation: { supplies, batteries }, scene }: RackProps) {
  const shelf = scene.shelves.find((each) => each.rack === rack.name);
  const to = shelf ? href("power", rack.name) : href("power");
  const state = shelf ? sourceOf(shelf)[1] : "not emulated";
  const levels = shelf?.bbus.map(({ charge }) => (charge ?? 0) / 100);
  return (
    <>
      <Unit box={supplies} label={`Power shelf, ${state}`} to={to}>
        <Caption box={supplies}>{shelf ? `PSUs ${watts(shelf.output_power)}` : "Power shelf"}</Caption>
        <Modules box={supplies} modules={shelf?.psus} />
      </Unit>
      <Unit box={batteries} label={`Batteries, ${state}`} to={to}>
        <Caption box={batteries}>{shelf ? `BBUs ${measured(shelf.charge, "%")}` : "Batteries"}</Caption>
        <text
          class={shelf && state !== "on mains" ? "caption trouble" : "caption"}
          x={batteries.x + 18}
          y={batteries.y + 1.3 * OU}
        >
          {state}
        </text>
        <Modules box={batteries} modules={shelf?.bbus} levels={levels} />
      </Unit>
    </>
  );
}

function Frame({ elevation }: { elevation: Elevation }) {
  return (
    <>
      <rect class="frame" width={WIDTH} height={elevation.height} rx={12} />
      <rect class="bay" {...elevation.bay} />
    </>
  );
}

export function RackCloseUp({ rack, elevation, scene }: RackProps) {
  const { rdmaSwitch, host, bay, units, omitted } = elevation;
  const looks = portLooks(rack.switch, scene.traffic);
  return (
    <g class="rdma">
      <Frame elevation={elevation} />
      {cells(bay, units, 1).map((unit, index) => (
        <text key={unit.y} class="unit-number" x={BAY_LEFT / 2} y={unit.y + OU / 2}>
          {index % 2 === 0 && unitNumber(index)}
        </text>
      ))}
      {omitted > 0 && (
        <text class="omitted" x={WIDTH / 2} y={bay.y + bay.height - OU / 2}>
          {omitted + 1} empty units below
        </text>
      )}
      <Unit box={rdmaSwitch} label={`Switch ${rack.name}`} to={href("switches", rack.name)}>
        <Caption box={rdmaSwitch}>RDMA switch</Caption>
        <Sockets boxes={socketsOf(rdmaSwitch, looks.length)} looks={looks} />
      </Unit>
      <Unit box={host} label="Management host: this machine, which runs the lab's daemons">
        <Caption box={host}>Management host</Caption>
      </Unit>
      {rack.blades.map((blade, index) => {
        const box = elevation.blades[index];
        return box && <BladeUnit key={blade.name} blade={blade} box={box} scene={scene} />;
      })}
      <Power rack={rack} elevation={elevation} scene={scene} />
      <PeerFabric rack={rack} elevation={elevation} />
      <RdmaCables rack={rack} elevation={elevation} scene={scene} />
      <text class="rack-name" x={WIDTH / 2} y={elevation.height + 36}>
        Rack {shortened(rack.name, 28)}
      </text>
    </g>
  );
}

export function RackFromAfar({ rack, elevation, scene }: RackProps) {
  const look = worstOf(portLooks(rack.switch, scene.traffic));
  const label = `Rack ${rack.name}${look === "cut" ? ", with a link down" : look === "busy" ? ", busy" : ""}`;
  const shelf = scene.shelves.find((each) => each.rack === rack.name);
  return (
    <a class="afar rdma" href={href("racks", rack.name)} aria-label={label}>
      <title>{label}</title>
      <Frame elevation={elevation} />
      <rect class={`socket ${look}`} {...inset(elevation.rdmaSwitch, 6, 4)} />
      <rect class="module" {...inset(elevation.peerSwitch, 6, 4)} />
      <rect class="module" {...inset(elevation.host, 6)} />
      {[elevation.supplies, elevation.batteries].map((box) => (
        <rect key={box.y} class={shelf ? `level ${sourceOf(shelf)[0]}` : "module"} {...inset(box, 6)} />
      ))}
      {rack.blades.map((blade, index) => {
        const box = elevation.blades[index];
        return box && <rect key={blade.name} class={`tile ${caseLook(blade, scene)}`} {...inset(box, 6)} />;
      })}
      <text class={`rack-name ${look}`} x={WIDTH / 2} y={elevation.height - 240}>
        {shortened(rack.name, 6)}
      </text>
    </a>
  );
}
