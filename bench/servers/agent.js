// The README's kind of agent, on this checkout or on the library that LIBRARY names.
const { defineAgent, serve } = await import(process.env.LIBRARY ?? "foundry-agent-host");

await serve(defineAgent({ name: "echo", description: "Repeats text.", run: async (text) => `Echo ${text}` }));
