// #/power/RACK: mains, the power shelf and the batteries.
import type { ShelfStatus } from "../../results";
import "./power.css";
import type { ComponentChildren } from "preact";
import { healthOf, type Module, powerHistory, sourceOf, useShelves } from "../lab/power";
import { call } from "../lab/rest";
import { href } from "../shell/address";
import type { LabViewProps } from "../shell/app";
import { Action, Toggle, useAction } from "../widgets/action";
import { Field, Form } from "../widgets/form";
import { measured, watts } from "../widgets/format";
import { Graph, type Series } from "../widgets/graph";
import { Card, Columns, Empty, Heading, Meter, State } from "../widgets/page";
import { Table } from "../widgets/table";

const SUPPLY_WATTS = 3000;
const FAULTS = { none: "no fault", fan: "fan fault", overheat: "overheat", converter: "converter" };

interface ModuleProps {
  rack: string;
  module: Module;
  figure: string;
  share: number;
  children: ComponentChildren;
}

function ModuleTile({ rack, module, figure, share, children }: ModuleProps) {
  const which = { rack, module: module.module };
  const isOut = module.state === "pulled" || module.state === "dead";
  const [, setFault] = useAction(({ target }) =>
    call("shelf/fault", { ...which, fault: (target as HTMLSelectElement).value }),
  );
  return (
    <section class={`power-module ${module.state}`} aria-label={module.module}>
      <h3>{module.module}</h3>
      <State tone={healthOf(module)}>{module.activity ?? module.state}</State>
      <b>{figure}</b>
      <Meter share={share} />
      <small>{children}</small>
      <small class="alarms">{module.alarms.join(", ").replaceAll("_", " ")}</small>
      <select
        aria-label={`Fault in ${module.module}`}
        value={module.fault}
        disabled={isOut}
        onChange={setFault}
      >
        {Object.entries(FAULTS).map(([fault, words]) => (
          <option key={fault} value={fault}>
            {words}
          </option>
        ))}
      </select>
      <Action run={() => call(isOut ? "shelf/insert" : "shelf/pull", which)}>
        {isOut ? "Insert" : "Pull"}
      </Action>
    </section>
  );
}

function Modules({ shelf: { rack, psus, bbus } }: { shelf: ShelfStatus }) {
  return (
    <>
      <Card title={`Power supplies of rack ${rack}`}>
        <div class="power-modules">
          {psus.map((psu) => (
            <ModuleTile
              key={psu.module}
              rack={rack}
              module={psu}
              figure={watts(psu.output_power)}
              share={(psu.output_power ?? 0) / SUPPLY_WATTS}
            >
              {measured(psu.input_voltage, "V")} · {measured(psu.fan, "rpm")}
            </ModuleTile>
          ))}
        </div>
      </Card>
      <Card title={`Batteries of rack ${rack}`}>
        <div class="power-modules">
          {bbus.map((bbu) => (
            <ModuleTile
              key={bbu.module}
              rack={rack}
              module={bbu}
              figure={measured(bbu.charge, "%")}
              share={(bbu.charge ?? 0) / 100}
            >
              {measured(bbu.current, "A", 1)} · {measured(bbu.temperature, "°C")}
            </ModuleTile>
          ))}
        </div>
      </Card>
    </>
  );
}

function Controls({ shelf }: { shelf: ShelfStatus }) {
  const { rack } = shelf;
  const series = (name: string, member: "output_power" | "battery_power"): Series => ({
    name,
    points: powerHistory.flatMap(({ seconds, shelves }) => {
      const value = shelves.find((each) => each.rack === rack)?.[member] ?? null;
      return value === null ? [] : [[seconds, value]];
    }),
  });
  const load = shelf.load_is_fixed ? shelf.load : "";
  return (
    <>
      <Card title={`Bus bar of rack ${rack}`} aside={measured(shelf.bus_voltage, "V", 1)}>
        <Graph
          all={[series("From the supplies", "output_power"), series("From the batteries", "battery_power")]}
          format={watts}
        />
      </Card>
      <Card title="What if">
        <Form
          key={`${rack} load ${load}`}
          verb="Set"
          run={(values) => call("shelf/load", { rack, ...values })}
        >
          <Field name="watts" label="A fixed load, in W" initial={load} hint="follow the rack" isNumber />
        </Form>
        <Form
          key={`${rack} ${shelf.battery_speed}`}
          verb="Set"
          run={(values) => call("shelf/speed", { rack, ...values })}
        >
          <Field
            name="factor"
            label="Battery time runs this many times as fast"
            initial={shelf.battery_speed}
            isNumber
            required
          />
        </Form>
      </Card>
    </>
  );
}

function Source({ shelf }: { shelf: ShelfStatus }) {
  const [tone, words] = sourceOf(shelf);
  return <State tone={tone}>{words}</State>;
}

export function PowerBadge() {
  const troubled = useShelves().filter((shelf) => sourceOf(shelf)[0] !== "good").length;
  return troubled > 0 ? <span class="badge warn">{troubled}</span> : null;
}

export function PowerView({ path: [name] }: LabViewProps) {
  const shelves = useShelves();
  const shelf = name === undefined ? shelves[0] : shelves.find(({ rack }) => rack === name);
  if (shelves.length === 0) {
    return (
      <>
        <Heading title="Power" />
        <Card title="This lab's power is not emulated">
          <Empty>
            A managed lab of up to 16 racks has a power shelf in each, with six supplies and six batteries:
            <pre>{"cnuas down\ncnuas up --manage"}</pre>
          </Empty>
        </Card>
      </>
    );
  }
  if (!shelf) return <Empty>This lab has no rack named {name}.</Empty>;
  const mains = ({ rack, mains }: ShelfStatus) => (
    <Toggle
      on={mains}
      label={`Mains of rack ${rack}`}
      set={(on) => call("shelf/mains", { rack, state: on ? "on" : "off" })}
    />
  );
  return (
    <>
      <Heading title="Power" note={`${watts(shelves.reduce((sum, { load }) => sum + load, 0))} in all`} />
      <Columns side={<Controls shelf={shelf} />}>
        <Card>
          <Table
            rows={shelves}
            keyOf={({ rack }) => rack}
            isChosen={(each) => each === shelf}
            columns={[
              ["Rack", ({ rack }) => <a href={href("power", rack)}>Rack {rack}</a>],
              ["State", (each) => <Source shelf={each} />],
              ["Load", ({ load }) => <Meter share={load / (6 * SUPPLY_WATTS)}>{watts(load)}</Meter>],
              [
                "Batteries",
                ({ charge }) => <Meter share={(charge ?? 0) / 100}>{measured(charge, "%")}</Meter>,
              ],
              ["Mains", mains, "number"],
            ]}
          />
        </Card>
        <Modules shelf={shelf} />
      </Columns>
    </>
  );
}
