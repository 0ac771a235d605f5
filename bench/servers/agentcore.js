// The same agent on Amazon's host, with its default settings, which log each request. It calls no AWS service.
const { BedrockAgentCoreApp } = await import(process.env.LIBRARY);

const app = new BedrockAgentCoreApp({ invocationHandler: { process: async (text) => `"Echo ${text}"` } });
app.run({ port: Number(process.env.PORT), host: "127.0.0.1" });
