// Stands in for Grafana's Prometheus data source. `window.askPrometheus` reaches a real server.
import { createDataFrame } from "@grafana/data";

export class Prometheus {
  constructor(settings, interpolate) {
    Object.assign(this, settings, { interpolate, meta: {} });
  }

  getRef() {
    return { type: this.type, uid: this.uid };
  }

  async query(request) {
    const answers = request.targets.map(async (target) => {
      if (!target.instant) throw new Error(`not an instant query: ${target.expr}`);
      const result = await this.#instant(target.expr, request);
      if (target.format !== "table") return result.map((each) => asSeries(target, each));
      if (request.targets.length === 1 && !result.length) return [createDataFrame({ fields: [] })];
      const value = request.targets.length > 1 ? `Value #${target.refId}` : "Value";
      return [asTable(target, result, value)];
    });
    return (await Promise.all(answers)).flat();
  }

  async metricFindQuery(query, request) {
    const [, selector, label] = query.match(/^label_values\((.*), (\w+)\)$/) ?? [];
    if (label) {
      const { from, to } = request.range;
      const match = { "match[]": this.#expand(selector, request), start: from / 1000, end: to / 1000 };
      const values = await askPrometheus(this.uid, `label/${label}/values`, match);
      return values.map((text) => ({ text }));
    }
    const result = await this.#instant(query.match(/^query_result\((.*)\)$/)[1], request);
    return result.map(({ metric, value: [time, number] }) => {
      const labels = Object.entries(metric).map(([name, text]) => `${name}="${text}"`);
      return { text: `{${labels}} ${number} ${time * 1000}` };
    });
  }

  async #instant(expression, request) {
    const asked = { query: this.#expand(expression, request), time: request.range.to / 1000 };
    return (await askPrometheus(this.uid, "query", asked)).result;
  }

  #expand(text, { range, scopedVars }) {
    const seconds = `${Math.round((range.to - range.from) / 1000)}s`;
    const format = (value) => (Array.isArray(value) ? `(${value.join("|")})` : value);
    return this.interpolate(text, { ...scopedVars, __range: { value: seconds } }, format);
  }
}

function asSeries({ refId, legendFormat }, { metric, value: [time, number] }) {
  const name = legendFormat.replace(/\{\{(\w+)\}\}/g, (_, label) => metric[label] ?? "");
  const config = name ? { displayNameFromDS: name } : {};
  return createDataFrame({
    refId,
    fields: [
      { name: "Time", type: "time", values: [time * 1000] },
      { name: "Value", type: "number", values: [Number(number)], labels: metric, config },
    ],
  });
}

// A label that a series lacks is an empty text, and one that all lack has no column.
function asTable({ refId }, result, valueName) {
  const labels = [...new Set(result.flatMap(({ metric }) => Object.keys(metric)))].sort();
  const column = (name, type, of) => ({ name, type, values: result.map(of) });
  return createDataFrame({
    refId,
    fields: [
      column("Time", "time", ({ value }) => value[0] * 1000),
      ...labels.map((name) => column(name, "string", ({ metric }) => metric[name] ?? "")),
      column(valueName, "number", ({ value }) => Number(value[1])),
    ],
  });
}
