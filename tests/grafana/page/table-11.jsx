import { Table } from "@grafana/ui";

export const customOptions = ["width", "minWidth", "align", "cellOptions", "inspect"];

export function Grid(props) {
  return <Table {...props} resizable />;
}
