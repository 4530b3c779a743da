// Packages come from the working directory's node_modules, which CMake keeps in the build folder.
import { createRequire } from "node:module";
import { join } from "node:path";
import process from "node:process";

const require = createRequire(join(process.cwd(), "package.json"));
const packages = Object.keys(require("./package.json").dependencies);

/** Runs esbuild with these options. */
export function bundle(options) {
  // An alias is resolved in the working directory, not beside the importing file.
  const alias = Object.fromEntries(packages.map((one) => [one, one]));
  return require("esbuild").buildSync({ alias, bundle: true, ...options });
}
