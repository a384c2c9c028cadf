import "./shell/theme.css";
import { render } from "preact";
import { App } from "./shell/app";
import { views } from "./views";

render(<App views={views} />, document.body);
