// The table and stat panels. Grafana's own are part of its server, so these hand the same options
// to the same components.
import * as data from "@grafana/data";
import { BigValue, DataLinksContextMenu, VizRepeater, useTheme2 } from "@grafana/ui";
import { Grid, customOptions } from "table";

function TablePanel({ data: { series }, options, fieldConfig, width, height, timeRange }) {
  if (!series.some((frame) => frame.fields.length)) {
    return <Note>{fieldConfig.defaults.noValue ?? "No data"}</Note>;
  }
  if (series.length > 1) throw new Error("the table has several frames, and would show only one");
  data.cacheFieldDisplayNames(series);
  const props = { fieldConfig, width, height, timeRange, cellHeight: options.cellHeight };
  return <Grid {...props} data={series[0]} noHeader={options.showHeader === false} />;
}

function StatPanel({ data: { series }, options, fieldConfig, width, height, replaceVariables }) {
  const theme = useTheme2();
  const { reduceOptions, orientation, colorMode, graphMode, justifyMode, textMode } = options;
  const shared = { theme, colorMode, graphMode, justifyMode, textMode, text: options.text };
  const draw = ({ value, ...box }) => {
    const big = (more) => <BigValue {...shared} {...box} {...more} value={value.display} />;
    return value.hasLinks && value.getLinks ? (
      <DataLinksContextMenu links={value.getLinks}>
        {(menu) => big({ onClick: menu.openMenu, className: menu.targetClassName })}
      </DataLinksContextMenu>
    ) : (
      big()
    );
  };
  return (
    <VizRepeater
      getValues={() =>
        data.getFieldDisplayValues({ data: series, fieldConfig, reduceOptions, replaceVariables, theme })
      }
      getAlignmentFactors={data.getDisplayValueAlignmentFactors}
      renderValue={draw}
      source={series}
      renderCounter={0}
      itemSpacing={3}
      autoGrid
      {...{ width, height, orientation }}
    />
  );
}

function Note({ children }) {
  return <div style={{ display: "grid", placeItems: "center", height: "100%" }}>{children}</div>;
}

// An option that is not registered is dropped, as in Grafana.
const STANDARD = {
  unit: data.stringOverrideProcessor,
  min: data.numberOverrideProcessor,
  max: data.numberOverrideProcessor,
  decimals: data.numberOverrideProcessor,
  displayName: data.displayNameOverrideProcessor,
  noValue: data.stringOverrideProcessor,
  color: data.identityOverrideProcessor,
  links: data.dataLinksOverrideProcessor,
  mappings: data.valueMappingsOverrideProcessor,
  thresholds: data.thresholdsOverrideProcessor,
};
const GREEN_THEN_RED = [{ value: -Infinity, color: "green" }, { value: 80, color: "red" }];
const DEFAULTS = { thresholds: { mode: "absolute", steps: GREEN_THEN_RED } };

function option(id, process = data.identityOverrideProcessor) {
  return { id, path: id, name: id, process, shouldApply: () => true, defaultValue: DEFAULTS[id] };
}

data.standardFieldConfigEditorRegistry.setInit(() =>
  Object.entries(STANDARD).map((each) => option(...each)),
);
data.standardTransformersRegistry.setInit(() =>
  [...new Set(Object.values(data.standardTransformers))].map((transformation) => ({
    id: transformation.id,
    name: transformation.id,
    transformation,
  })),
);

const PLUGINS = {
  table: new data.PanelPlugin(TablePanel).useFieldConfig({
    useCustomConfig: (builder) => customOptions.forEach((id) => builder.addCustomEditor(option(id))),
  }),
  stat: new data.PanelPlugin(StatPanel).useFieldConfig().setNoPadding(),
};

export const isDrawn = (type) => type in PLUGINS;

export function pluginOf(id) {
  const plugin = PLUGINS[id] ?? new data.PanelPlugin(() => <Note>not drawn</Note>);
  plugin.meta = { id, info: { version: "1.0.0" }, skipDataQuery: !isDrawn(id) };
  return plugin;
}
