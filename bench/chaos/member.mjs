// What every host process of a fleet has in common.

/** The scenario's settings, as the fleet passed them. */
export const settings = JSON.parse(process.argv[2]);

export const hostOptions = {
  port: 0,
  limits: settings.limits,
  credential: { getToken: async () => ({ token: settings.token, expiresOnTimestamp: Date.now() + 3_600_000 }) },
};

/** Tells the fleet where the host listens, and from then on how many timers are pending. */
export function reportToFleet({ url }) {
  process.on("disconnect", () => process.exit(1));
  process.on("message", () => {
    process.send({ timers: process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length });
  });
  process.send({ url });
}
