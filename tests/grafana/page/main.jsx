// Draws a dashboard's JSON with Grafana's libraries: its grid, variables, transformations and links.
import "@fontsource/inter/latin-400.css";
import "@fontsource/inter/latin-500.css";
import { ThemeContext, locationUtil } from "@grafana/data";
import * as runtime from "@grafana/runtime";
import * as scenes from "@grafana/scenes";
import { GlobalStyles, PortalContainer } from "@grafana/ui";
import { createRoot } from "react-dom/client";
import { BrowserRouter } from "react-router-dom";
import { catchError, from, map, of } from "rxjs";
import { isDrawn, pluginOf } from "./plugins.jsx";
import { Prometheus } from "./prometheus.js";
import { contentOf, read } from "./reading.js";

const { sceneGraph } = scenes;
let root, scene;

function interpolate(text, scoped, format) {
  return sceneGraph.interpolate(scoped?.__sceneObject?.value.valueOf() ?? scene, text, scoped, format);
}

function offer(sources) {
  const all = sources.map((each) => new Prometheus({ ...each, type: "prometheus" }, interpolate));
  const find = (ref, scoped) => {
    const uid = interpolate(ref.uid, scoped);
    return all.find((each) => (uid === "default" ? each.isDefault : each.uid === uid));
  };
  runtime.setDataSourceSrv({
    getList: () => all,
    getInstanceSettings: find,
    get: async (...asked) => find(...asked),
  });
}

runtime.setPluginImportUtils({
  getPanelPluginFromCache: pluginOf,
  importPanelPlugin: async (id) => pluginOf(id),
});
runtime.setRunRequest((source, request) => {
  const answer = { request, timeRange: request.range, series: [] };
  return from(source.query(request)).pipe(
    map((series) => ({ ...answer, series, state: "Done" })),
    catchError(({ message }) => of({ ...answer, state: "Error", errors: [{ message }] })),
  );
});
locationUtil.initialize({
  config: { appSubUrl: "" },
  getTimeRangeForUrl: () => ({}),
  getVariablesUrlParams: () => ({}),
});

function variableOf({ type, current, query, ...rest }) {
  const { name, label, hide, regex, sort, refresh, datasource, includeAll, allValue } = rest;
  const shared = { name, label, hide, value: current?.value ?? "", text: current?.text ?? "" };
  if (type === "datasource") {
    const defaultOptionEnabled = current?.value === "default";
    return new scenes.DataSourceVariable({ ...shared, pluginId: query, defaultOptionEnabled });
  }
  const choice = { isMulti: rest.multi, includeAll, defaultToAll: includeAll, allValue };
  return new scenes.QueryVariable({ ...shared, ...choice, query, regex, sort, refresh, datasource });
}

function itemOf({ type, title, description, gridPos: { x, y, w, h }, ...panel }) {
  if (type === "row") return new scenes.SceneGridRow({ title, y, children: [] });
  const { datasource, targets: queries, transformations = [], options, fieldConfig } = panel;
  const drawn = isDrawn(type) && {
    options,
    fieldConfig,
    $data: new scenes.SceneDataTransformer({
      $data: new scenes.SceneQueryRunner({ datasource, queries }),
      transformations,
    }),
  };
  const body = new scenes.VizPanel({ key: `panel-${panel.id}`, pluginId: type, title, description, ...drawn });
  return new scenes.SceneGridItem({ x, y, width: w, height: h, body });
}

// `chosen` has the variables that a link sets, and `sources` the data sources on offer.
window.draw = (board, { chosen, sources, period: [start, end] }) => {
  root?.unmount();
  offer(sources);
  const variables = board.templating.list.map(variableOf);
  scene = new scenes.EmbeddedScene({
    $timeRange: new scenes.SceneTimeRange({ from: start, to: end }),
    $variables: new scenes.SceneVariableSet({ variables }),
    controls: [new scenes.VariableValueSelectors({})],
    body: new scenes.SceneGridLayout({ children: board.panels.map(itemOf) }),
  });
  variables.forEach((each) => each.urlSync.updateFromUrl(chosen));
  root = createRoot(document.querySelector("main"));
  root.render(
    <BrowserRouter>
      <ThemeContext.Provider value={runtime.config.theme2}>
        <GlobalStyles />
        <scene.Component model={scene} />
        <PortalContainer />
      </ThemeContext.Provider>
    </BrowserRouter>,
  );
};

// Nothing until every panel has its answer and is on the page, which can come in either order.
window.drawn = () => {
  const panels = sceneGraph.findAllObjects(scene, (each) => each instanceof scenes.VizPanel && each.state.$data);
  const answerOf = (panel) => panel.state.$data.state.data;
  const elementOf = (panel) => document.querySelector(`[data-viz-panel-key="${panel.state.key}"]`);
  const isReady = (panel) => ["Done", "Error"].includes(answerOf(panel)?.state) && contentOf(elementOf(panel));
  if (!panels.every(isReady)) return null;
  const { variables } = scene.state.$variables.state;
  return {
    variables: Object.fromEntries(variables.map(({ state }) => [state.name, state.value])),
    panels: panels.map((panel) => ({
      title: panel.state.title,
      errors: (answerOf(panel).errors ?? []).map((each) => each.message),
      ...read(elementOf(panel)),
    })),
  };
};
