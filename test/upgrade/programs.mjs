// The same two programs run on the release that writes the fixtures and on the code that opens them.
import { Task } from "@a2a-js/sdk";
import { AgentEvent } from "@a2a-js/sdk/server";

const forever = () => new Promise(() => {});

/** Each gives a host's protocols. `library` has the package's exports, and `acted` fills with each answered input. */
export const programs = {
  agent({ defineAgent, a2a, invocations, responses }, { acted = [] } = {}) {
    const agent = defineAgent({
      name: "upgrade",
      description: "Echoes, deploys, recalls, fails or hangs.",
      fileTypes: ["text/csv"],
      async run(input, { resumed, needsInput, files, history }) {
        if (input === "hang") return forever();
        if (input === "fail") throw new Error("Broken.");
        if (input === "recall") return (await history()).map(({ content }) => content).join(" / ");
        if (!input.startsWith("deploy")) return `echo ${input}`;
        if (!resumed) return needsInput("Staging?");
        if (input === "deploy twice" && resumed.question === "Staging?") return needsInput("Production?");
        acted.push(input);
        const contents = files.map(({ name, bytes }) => ` ${name}=${Buffer.from(bytes)}`);
        return `${input}: ${resumed.question} ${resumed.answer}${contents.join("")}`;
      },
    });
    return [a2a({ agent }), invocations({ agent }), responses({ agent })];
  },

  native({ a2a, responses, FoundryTaskStore }, { acted = [] } = {}) {
    async function* respond({ inputText }, { history, previous }) {
      if (inputText === "hang") await forever();
      if (inputText === "fail") return yield { type: "failed", code: "broken", message: "Broken." };
      if (inputText === "recall") yield (await history()).map(({ content }) => content[0].text).join(" / ");
      else if (inputText === "state") yield JSON.stringify((await previous()).state);
      else yield `echo ${inputText}`;
      yield { type: "state", state: { last: inputText } };
    }

    async function execute({ taskId: id, contextId, userMessage, task }, bus) {
      const textOf = (message) => message.parts[0].content.value;
      const publish = (fields) => bus.publish(AgentEvent.task(Task.fromJSON({ id, contextId, ...fields })));
      const complete = (text) =>
        publish({ status: { state: "TASK_STATE_COMPLETED" }, artifacts: [{ artifactId: "out", parts: [{ text }] }] });
      const text = textOf(userMessage);
      if (task) {
        acted.push(textOf(task.history[0]));
        return complete(`${textOf(task.history[0])}: Staging? ${text}`);
      }
      if (text === "hang") {
        publish({ status: { state: "TASK_STATE_WORKING" } });
        return forever();
      }
      if (text !== "deploy") return complete(`echo ${text}`);
      const message = { messageId: `question-${id}`, role: "ROLE_AGENT", parts: [{ text: "Staging?" }] };
      publish({ status: { state: "TASK_STATE_INPUT_REQUIRED", message } });
    }

    const card = {
      name: "native",
      description: "A native executor.",
      version: "1.0.0",
      supportedInterfaces: [],
      skills: [],
      defaultInputModes: ["text/plain"],
      defaultOutputModes: ["text/plain"],
    };
    const executor = { execute, async cancelTask() {} };
    const taskStore = new FoundryTaskStore("native/tasks");
    return [a2a({ card, executor, taskStore }), responses({ respond })];
  },
};
