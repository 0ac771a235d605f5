// Loaded ahead of a server when a scenario needs its memory or processor time.
process.on("disconnect", () => process.exit());
process.on("message", ({ collect }) => {
  if (collect) globalThis.gc();
  const { user, system } = process.cpuUsage();
  const peakBytes = process.resourceUsage().maxRSS * 1024;
  process.send({ heapBytes: process.memoryUsage().heapUsed, peakBytes, cpuMicroseconds: user + system });
});
