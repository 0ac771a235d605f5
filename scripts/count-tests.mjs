// Prints `N passed, N failed`, summed over the reports of Vitest's JSON reporter in a folder.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const folder = process.argv[2];
const isFailed = ({ status }) => status === "failed";
let passed = 0;
let failed = 0;
for (const name of readdirSync(folder)) {
  const report = JSON.parse(readFileSync(join(folder, name), "utf8"));
  // A file that cannot be loaded, or whose hook throws, has no failed test of its own. It counts as one.
  const broken = report.testResults.filter((file) => isFailed(file) && !file.assertionResults.some(isFailed));
  passed += report.numPassedTests;
  failed += report.numFailedTests + broken.length;
}
console.log(`${passed} passed, ${failed} failed`);
