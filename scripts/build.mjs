import { rmSync } from "node:fs";
import { tsc } from "./tsc.mjs";

rmSync("dist", { recursive: true, force: true });
tsc();
