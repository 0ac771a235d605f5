import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";

/** The licence of each package that one of these modules belongs to. */
export function noticesFor(modules) {
  const folders = modules.flatMap(
    (path) => /.*node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/.exec(resolve(path))?.[0] ?? [],
  );
  const notices = [...new Set(folders)].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    const licence = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
    const text = licence ? readFileSync(join(folder, licence), "utf8").trim() : `Licence: ${license}.`;
    return `## ${name} ${version}\n\n${text}\n`;
  });
  return ["# Packages that are built into this one\n", ...notices].join("\n");
}
