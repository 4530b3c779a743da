// Bundles the viewer into one HTML file: node build.js OUTPUT
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { fileURLToPath, URL } from "node:url";
import { bundle } from "./bundle.js";

const DATA_MARK = "__GPUMEMTRACE_DATA__";

const source = (name) => fileURLToPath(new URL(`src/${name}`, import.meta.url));
const digest = (text) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

function notice(name) {
  return `/*! Includes ${name}.\n\n${readFileSync(join("node_modules", name, "LICENSE"))}\n*/\n`;
}

/** With the licence of each package that has code in it. */
function minified(name) {
  const { outputFiles, metafile } = bundle({
    entryPoints: [source(name)],
    metafile: true,
    minify: true,
    target: ["chrome100", "firefox100", "safari15"],
    write: false,
  });
  const included = Object.entries(Object.values(metafile.outputs)[0].inputs)
    .filter(([, input]) => input.bytesInOutput > 0)
    .flatMap(([path]) => /.*node_modules\/([^/]+)/.exec(path)?.[1] ?? []);
  return [...new Set(included)].map(notice).join("") + outputFiles[0].text;
}

const output = process.argv[2];
if (!output) throw new Error("usage: node build.js OUTPUT");

const script = minified("main.ts");
const style = minified("style.css");
const parts = {
  policy: [
    "default-src 'none'",
    `script-src ${digest(script)}`,
    `style-src ${digest(style)}`,
    "base-uri 'none'",
    "form-action 'none'",
  ].join("; "),
  style: `<style>${style}</style>`,
  data: `<script id="data" type="application/json">${DATA_MARK}</script>`,
  script: `<script>${script}</script>`,
};
const template = readFileSync(source("page.html"), "utf8");
const page = template.replace(/\{\{(\w+)\}\}/g, (_, name) => parts[name]);
if (page.split(DATA_MARK).length !== 2) throw new Error(`${DATA_MARK} must occur exactly once`);
writeFileSync(output, page);
