// Processes on Foundry's emulated storage, with no task service: a run goes on when its owner asks about it.
import { startServices } from "../support/services.ts";
import { durableCases } from "./support/cases.ts";

durableCases(async () => {
  const { as, clock } = await startServices();
  return { headers: () => as("ann"), lapse: () => clock.advance(2) };
});
