// #/faults: what has been broken on purpose, and the means to break more.

import { useState } from "preact/hooks";
import type { BladeStatus, FaultStatus } from "../../results";
import { useFaults } from "../lab/faults";
import { call } from "../lab/rest";
import type { LabViewProps } from "../shell/app";
import { Action } from "../widgets/action";
import { Field, type FieldProps, Form } from "../widgets/form";
import { count } from "../widgets/format";
import { Card, Columns, Heading, State } from "../widgets/page";
import { Table } from "../widgets/table";
import { BladeLink } from "./ports";
import { LatestFailures } from "./why";

const PACKET_KINDS = [
  "any",
  "send",
  "write",
  "read",
  "read-response",
  "atomic",
  "ack",
  "nak",
  "cnp",
  "management",
];
const NTH: FieldProps = { name: "nth", label: "Which, counting from 1", initial: 1, isNumber: true };

function number(name: string, label: string, initial: number): FieldProps {
  return { name, label, initial, isNumber: true, required: true };
}

function chance(name: string): FieldProps[] {
  return [
    number(name, "Chance, from 0 to 1", 0.01),
    { name: "seed", label: "Seed", initial: 1, isNumber: true },
  ];
}

/** The arguments of `cnuas fault add` that each effect asks for, and the flag that it sets. */
const EFFECTS: Record<string, { fields?: FieldProps[]; flag?: string }> = {
  "Lose frames": { fields: chance("loss") },
  "Corrupt frames": { fields: chance("corrupt") },
  "Duplicate frames": { fields: chance("duplicate") },
  "Reorder frames": { fields: chance("reorder") },
  "Delay frames": { fields: [number("delay_ms", "Delay in ms", 5)] },
  "Drop one packet": { fields: [{ name: "drop", label: "Kind", choices: PACKET_KINDS }, NTH] },
  "Link down": { flag: "down" },
  "Flapping link": { fields: [number("flap_ms", "Down, then up, for ms", 1000)] },
  "Fail a verb": { fields: [{ name: "fail", label: "Verb", initial: "ibv_reg_mr", required: true }, NTH] },
  "Queue pair error": { fields: [{ name: "qp_error", label: "Queue pair", initial: "all", required: true }] },
  "Fatal device event": { flag: "fatal" },
};

/** With one blade there is no choice of it. */
export function FaultForm({ blades }: { blades: BladeStatus[] }) {
  const [effect, setEffect] = useState("Lose frames");
  const { fields = [], flag } = EFFECTS[effect] ?? {};
  const names = blades.map(({ name }) => name);
  const devices = [...new Set(blades.flatMap(({ adapters }) => adapters.map(({ device }) => device)))];
  const add = (values: object) =>
    call("fault/add", { blade: names[0], ...values, ...(flag && { [flag]: true }) });
  return (
    <Card title="Break something">
      <Form verb="Set the fault" run={add}>
        {names.length > 1 && <Field name="blade" label="Blade" choices={names} />}
        {devices.length > 1 && <Field name="device" label="Adapter" choices={devices} />}
        <label>
          <small>Effect</small>
          <select value={effect} onChange={(event) => setEffect(event.currentTarget.value)}>
            {Object.keys(EFFECTS).map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </label>
        {fields.map((field) => (
          <Field key={field.name} {...field} />
        ))}
        <Field name="for_ms" label="Ends after ms" hint="never" isNumber />
      </Form>
    </Card>
  );
}

function soFar({ counters }: FaultStatus): string {
  const done = Object.entries(counters).filter(([, value]) => value > 0);
  return done.map(([name, value]) => `${name.replaceAll("_", " ")}: ${count(value)}`).join("; ") || "nothing";
}

export function FaultTable({ faults, blade }: { faults: FaultStatus[]; blade?: string }) {
  const clearAll = <Action run={() => call("fault/clear", { blade })}>Clear all</Action>;
  const place = (fault: FaultStatus) => (
    <>
      <BladeLink name={fault.blade} /> {fault.device}
    </>
  );
  return (
    <Card title="Faults that are set" aside={faults.length > 1 && clearAll}>
      <Table
        rows={faults}
        keyOf={({ id }) => id}
        empty="There are none. Programs need no change to meet one, and a seed makes it repeat."
        columns={[
          ["On", place],
          ["Fault", ({ options }) => <p>{options}</p>, "mono"],
          ["State", ({ state }) => <State tone={state === "active" ? "warn" : "idle"}>{state}</State>],
          ["So far", (fault) => <p>{soFar(fault)}</p>],
          ["", ({ id }) => <Action run={() => call("fault/clear", { id })}>Clear</Action>, "number"],
        ]}
      />
    </Card>
  );
}

export function FaultBadge() {
  const standing = useFaults().filter(({ state }) => state !== "over").length;
  return standing > 0 ? <span class="badge warn">{standing}</span> : null;
}

export function FaultsView({ lab }: LabViewProps) {
  const side = (
    <>
      <FaultForm blades={[...lab.blades.values()]} />
      <LatestFailures />
    </>
  );
  return (
    <>
      <Heading title="Faults" note="Break a blade's link or adapter on purpose" />
      <Columns side={side}>
        <FaultTable faults={useFaults()} />
      </Columns>
    </>
  );
}
