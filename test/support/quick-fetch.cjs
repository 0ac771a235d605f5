// Preloaded into child processes. Without it, one that calls `fetch` spends 0.1 s on optimizing the HTTP parser's
// WebAssembly. The flag is set this late because any V8 flag makes Node drop the code cache of its own modules.
const { compile } = WebAssembly;
WebAssembly.compile = (bytes) => {
  require("node:v8").setFlagsFromString("--liftoff-only");
  return compile(bytes);
};
