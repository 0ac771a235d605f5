// Preloaded into a program: prints where each `fetch` goes, and lets none leave the machine.
const realFetch = globalThis.fetch;
globalThis.fetch = async (input, init) => {
  const { hostname } = new URL(input.url ?? input);
  const isLoopback = hostname === "127.0.0.1";
  console.log(isLoopback ? "fetch" : "refused", hostname);
  return isLoopback ? realFetch(input, init) : new Response(null, { status: 400 });
};

// Exporters send their last batch when the event loop is empty, which `process.exit()` would cut short.
process.exit = () => {};
