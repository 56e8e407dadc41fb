// build.mjs LIBRARIES VERSION OUT: bundles the page with one version of Grafana's libraries.
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

const [libraries, version, outdir] = process.argv.slice(2);
const own = (file) => fileURLToPath(new URL(file, import.meta.url));
const older = ["data", "runtime", "ui"].map((name) => [`@grafana/${name}`, `${name}-11`]);

// Scenes works only in that form, and the page must share its copy of the other libraries.
function asCommonJs(build) {
  build.onResolve({ filter: /^@grafana\// }, ({ path, kind, resolveDir }) =>
    kind === "import-statement" ? build.resolve(path, { kind: "require-call", resolveDir }) : null,
  );
}

await createRequire(`${libraries}/`)("esbuild").build({
  entryPoints: [own("main.jsx")],
  outdir,
  absWorkingDir: libraries,
  nodePaths: [`${libraries}/node_modules`],
  alias: { table: own(`table-${version}.jsx`), ...(version === "11" && Object.fromEntries(older)) },
  plugins: [{ name: "commonjs", setup: asCommonJs }],
  bundle: true,
  external: ["monaco-editor"], // large, and loaded only to edit code
  jsx: "automatic",
  define: { "process.env.NODE_ENV": '"production"', global: "window" },
  loader: { ".woff": "empty", ".woff2": "dataurl" },
  logLevel: "error",
});
