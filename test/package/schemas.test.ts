import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Ajv2019 from "ajv/dist/2019.js";
import draft7 from "ajv/dist/refs/json-schema-draft-07.json";
import addFormats from "ajv-formats";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { agentHost } from "../cli/command.ts";
import { folderWith } from "../support/folder.ts";

// azd's own schemas. They are not part of this project.
const SCHEMAS = "../shared/contract/schemas";
const EXAMPLES = readdirSync("examples")
  .map((name) => join("examples", name, "azure.yaml"))
  .filter(existsSync);

/** What azd's schemas find wrong with a manifest. A schema of another kind of service allows anything. */
async function schemaErrors(manifest) {
  const read = (name) => JSON.parse(readFileSync(join(SCHEMAS, name), "utf8"));
  const loadSchema = async (url) => {
    const name = url.split("/").at(-1);
    return existsSync(join(SCHEMAS, name)) ? read(name) : {};
  };
  const ajv = addFormats(new Ajv2019({ strict: false, allErrors: true, loadSchema }).addMetaSchema(draft7));
  const validate = await ajv.compileAsync(read("azure.yaml.json"));
  return validate(parse(manifest, { merge: true })) ? [] : validate.errors;
}

describe.skipIf(!existsSync(SCHEMAS))("against azd's schemas", () => {
  test("the manifest that init writes is valid, and a spoiled copy is not", async () => {
    const folder = folderWith();
    await agentHost(["init", folder]);
    const manifest = readFileSync(join(folder, "azure.yaml"), "utf8");
    expect(await schemaErrors(manifest)).toEqual([]);
    expect(await schemaErrors(manifest.replace("memory: 1Gi", "memory: plenty"))).not.toEqual([]);
  });

  test.each(EXAMPLES)("%s is valid", async (path) => {
    expect(await schemaErrors(readFileSync(path, "utf8"))).toEqual([]);
  });
});
