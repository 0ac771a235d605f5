// Pino, built into one file that the library and the command share. Its own 30 files took a sixth of the start-up time.
export { pino } from "pino";
