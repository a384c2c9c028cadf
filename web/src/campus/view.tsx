// #/campus, #/campus/BUILDING and #/campus/BUILDING/HALL.
import type { ShelfStatus } from "../../results";
import "./campus.css";
import { useEffect, useState } from "preact/hooks";
import { layout } from "../lab/layout";
import { useWatch } from "../lab/live";
import { fetchJson, wordsOf } from "../lab/rest";
import { Signal, useSignal } from "../lab/signal";
import { href } from "../shell/address";
import type { ViewProps } from "../shell/app";
import { count, counted, power } from "../widgets/format";
import { Card, Columns, Empty, Facts, Heading, Prose, State } from "../widgets/page";
import { Table } from "../widgets/table";
import { Picture } from "./picture";
import { type Building, type Campus, type Hall, type Load, loadColour, shareOfRating } from "./scene";

const offered = new Signal(false);
// The shell already says so if the server cannot be reached.
fetchJson<{ name: string | null }>("/campus").then(
  ({ name }) => offered.set(name !== null),
  () => offered.set(false),
);

export function useHasCampus(): boolean {
  return useSignal(offered);
}

function Supply({ shelf }: { shelf: ShelfStatus }) {
  if (!shelf.bus_live) return <State tone="bad">no power</State>;
  return (
    <State tone={shelf.mains ? "good" : "warn"}>
      {power(shelf.load)} on {shelf.mains ? "mains" : "battery"}
    </State>
  );
}

interface Place {
  building: Building;
  hall: Hall;
}

function EmulatedRacks({ places }: { places: Place[] }) {
  const shelves = useWatch("shelf/status").result?.shelves;
  const lab = useSignal(layout);
  const stateOf = (rack: string) => {
    const shelf = shelves?.find((each) => each.rack === rack);
    if (shelf) return <Supply shelf={shelf} />;
    return lab?.racks.has(rack) ? "no shelf" : "not in the lab";
  };
  return (
    <Card title="Emulated racks">
      <Table
        rows={places.flatMap((place) => place.hall.emulated.map(({ rack }) => ({ rack, ...place })))}
        keyOf={({ rack }) => rack}
        empty="No hall of this campus lists an emulated rack."
        columns={[
          ["Rack", ({ rack }) => <a href={href("racks", rack)}>{rack}</a>],
          ["Hall", (place) => <HallLink {...place} />],
          ["Now", ({ rack }) => stateOf(rack)],
        ]}
      />
    </Card>
  );
}

function HallLink({ building, hall }: Place) {
  return <a href={href("campus", building.name, hall.name)}>{`${building.name} ${hall.name}`}</a>;
}

function Share({ load }: { load: Load }) {
  return (
    <>
      {Math.round(100 * shareOfRating(load))}%
      <i class="campus-swatch" style={{ background: loadColour(shareOfRating(load)) }} />
    </>
  );
}

function Loaded({ campus, path }: ViewProps & { campus: Campus }) {
  const building = campus.buildings.find(({ name }) => name === path[0]);
  const hall = building?.halls.find(({ name }) => name === path[1]);
  const shown = hall ?? building ?? campus;
  const places = campus.buildings.flatMap((each) => each.halls.map((one) => ({ building: each, hall: one })));
  return (
    <>
      <Heading
        title={hall && building ? `${building.name} ${hall.name}` : shown.name}
        within={building && [campus.name, href("campus")]}
        note={`${counted(shown.racks, "rack")}; loads are the campus file's assumptions`}
      />
      <Columns
        side={
          <>
            <EmulatedRacks places={places} />
            <Card title="Halls">
              <Table
                rows={places}
                keyOf={(place) => href(place.building.name, place.hall.name)}
                isChosen={(place) => place.hall === hall}
                empty="This campus has no halls."
                columns={[
                  ["Hall", (place) => <HallLink {...place} />],
                  ["IT power", (place) => power(place.hall.operating_it_w), "number"],
                  ["Of rating", (place) => <Share load={place.hall} />, "number"],
                ]}
              />
            </Card>
          </>
        }
      >
        <Picture campus={campus} ground={shown.ground} />
        <Card>
          <Facts
            facts={{
              "Operating IT power": power(shown.operating_it_w),
              "Rated IT power": power(shown.it_w),
              [`Facility power at a PUE of ${campus.pue}`]: power(shown.facility_w),
              Generators: count(shown.generators),
              "Heat-rejection units": count(shown.heat_rejection_units),
            }}
          />
        </Card>
      </Columns>
    </>
  );
}

export function CampusView({ path }: ViewProps) {
  const isOffered = useHasCampus();
  const [campus, setCampus] = useState<Campus>();
  const [problem, setProblem] = useState<string>();
  useEffect(() => {
    if (isOffered) fetchJson<Campus>("/campus/scene").then(setCampus, (error) => setProblem(wordsOf(error)));
  }, [isOffered]);
  if (campus) return <Loaded campus={campus} path={path} />;
  return (
    <Empty>
      <Prose
        text={isOffered ? (problem ?? "Loading…") : "To see a campus, run `cnuas serve --campus FILE`."}
      />
    </Empty>
  );
}
