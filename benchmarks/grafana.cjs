// Takes panels with InfluxDB's answers on standard input, and prints what each panel is given
// to draw: for each series, the text and colour of its values. benchmarks/grafana.py runs it.
const { JSDOM } = require("jsdom");

const { window } = new JSDOM("", { url: "http://localhost" });
Object.assign(globalThis, { window, document: window.document, Element: window.Element });
globalThis.navigator ??= window.navigator;
const grafana = require("@grafana/data");
const { lastValueFrom } = require("rxjs");

grafana.standardTransformersRegistry.setInit(() =>
  [...new Set(Object.values(grafana.standardTransformers))].map((transformation) => ({
    id: transformation.id,
    name: transformation.id,
    transformation,
  })),
);
const fieldConfigRegistry = new grafana.FieldConfigOptionsRegistry(() =>
  ["color", "mappings", "unit", "decimals", "displayName"].map((id) => ({
    id,
    name: id,
    path: id,
    process: id === "displayName" ? grafana.displayNameOverrideProcessor : (value) => value,
    settings: { expandTemplateVars: true },
    shouldApply: (field) => field.type !== "time",
  })),
);

function column(name, values, type = grafana.guessFieldTypeFromValue(values.find((v) => v != null))) {
  return { name, values, type, config: type === "time" ? {} : { displayNameFromDS: name } };
}

// The frames that Grafana's InfluxDB data source makes of one answer.
function frames({ refId, resultFormat, alias, series }) {
  const times = (rows) => column("Time", rows.map((row) => row[0]), "time");
  if (resultFormat !== "table") {
    return series.map(({ tags, values }) => {
      const name = alias.replace(/\$tag_(\w+)/g, (_, tag) => tags[tag]);
      const fields = [times(values), column(name, values.map((row) => row[1]))];
      return { refId, name, fields, length: values.length };
    });
  }
  const [{ name, tags = {}, columns }] = series;
  const rows = series.flatMap((one) => one.values.map((row) => [...row, one.tags]));
  const fields = [
    times(rows),
    ...Object.keys(tags).map((tag) => column(tag, rows.map((row) => row.at(-1)[tag]))),
    ...columns.slice(1).map((key, index) => column(key, rows.map((row) => row[index + 1]))),
  ];
  return [{ refId, name, fields, length: rows.length }];
}

async function draw(panel) {
  const steps = panel.transformations ?? [];
  const data = grafana.applyFieldOverrides({
    data: await lastValueFrom(grafana.transformDataFrame(steps, panel.targets.flatMap(frames))),
    fieldConfig: panel.fieldConfig,
    fieldConfigRegistry,
    replaceVariables: (text, { __dataContext }) =>
      text.replace("${__field.name}", __dataContext.value.field.name),
    theme: grafana.createTheme(),
  });
  const drawn = {};
  for (const frame of data) {
    for (const field of frame.fields) {
      drawn[grafana.getFieldDisplayName(field, frame, data)] = field.values.map((value) => {
        if (value == null) return null;
        const shown = field.display(value);
        return { type: field.type, text: grafana.formattedValueToString(shown), colour: shown.color };
      });
    }
  }
  return [panel.title, drawn];
}

const panels = JSON.parse(require("fs").readFileSync(0, "utf8"));
Promise.all(panels.map(draw)).then((all) => console.log(JSON.stringify(Object.fromEntries(all))));
