// Every view, in the order of the tabs. To add one, write its component and give it a line here.
import { CampusView, useHasCampus } from "./campus/view";
import { RacksView } from "./racks/view";
import type { View } from "./shell/app";
import { BladesView } from "./views/blades";
import { FaultBadge, FaultsView } from "./views/faults";
import { PowerBadge, PowerView } from "./views/power";
import { ReportsView } from "./views/reports";
import { SwitchesView } from "./views/switches";
import { UnreadBadge, WhyView } from "./views/why";

export const views: View[] = [
  { word: "racks", title: "Racks", withLab: RacksView },
  { word: "switches", title: "Switches", withLab: SwitchesView },
  { word: "blades", title: "Blades", withLab: BladesView },
  { word: "power", title: "Power", withLab: PowerView, badge: PowerBadge },
  { word: "faults", title: "Faults", withLab: FaultsView, badge: FaultBadge },
  { word: "why", title: "Why", withLab: WhyView, badge: UnreadBadge },
  { word: "simulations", title: "Simulations", alone: ReportsView },
  { word: "campus", title: "Campus", alone: CampusView, useOffered: useHasCampus },
];
