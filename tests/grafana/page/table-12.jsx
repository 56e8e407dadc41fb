import { TableNG } from "@grafana/ui/unstable";

export const customOptions = ["width", "minWidth", "align", "cellOptions", "inspect", "wrapText"];

export const Grid = TableNG;
