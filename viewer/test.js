// Runs the model's unit tests: node test.js
// They are bundled first, since Node.js 18 reads no TypeScript.
import { spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { fileURLToPath, URL } from "node:url";
import { bundle } from "./bundle.js";

const folder = fileURLToPath(new URL("test", import.meta.url));
const outdir = mkdtempSync(join(tmpdir(), "gpumemtrace-viewer-"));
try {
  const entryPoints = [join(folder, "*.test.ts")];
  bundle({ entryPoints, outdir, platform: "node", sourcemap: "inline" });
  const tests = readdirSync(outdir).map((name) => join(outdir, name));
  const flags = ["--enable-source-maps", "--test"];
  const { status } = spawnSync(process.execPath, [...flags, ...tests], {
    cwd: folder,
    stdio: "inherit",
  });
  process.exitCode = status ?? 1;
} finally {
  rmSync(outdir, { recursive: true });
}
