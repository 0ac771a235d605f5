import { runAgent } from "foundry-agent-host";
import { expect, test, vi } from "vitest";
import { bookAgent } from "../../examples/long-job/agent.ts";
import { pretendPublisher } from "../../examples/long-job/publisher.ts";

function setUp() {
  const publisher = pretendPublisher(0);
  const spies = ["outline", "write", "print"].map((name) => vi.spyOn(publisher, name));
  return { publisher, agent: bookAgent(publisher), payments: () => spies.map(({ mock }) => mock.calls.length) };
}

test.each([[[]], [["outline"]], [["chapter", "chapter"]], [["outline", "chapter", "print"]]])(
  "a book costs ten payments, with crashes after %j",
  async (crashAfter) => {
    const { agent, payments } = setUp();
    const result = await runAgent(agent, "Bees", { answers: [{ copies: 50 }, true], crashAfter });
    expect(result).toMatch(/^Order \w{8} is placed for 50 copies\.$/);
    expect(payments()).toEqual([1, 8, 1]);
  },
);

test("a book that is not approved is delivered once, and is not printed", async () => {
  const { agent, payments } = setUp();
  const emit = vi.fn();
  expect(await runAgent(agent, "Bees", { answers: [{ copies: 50 }, false], emit })).toMatch("Nothing was printed.");
  expect(emit.mock.calls.map(([{ name }]) => name)).toEqual(["book.md"]);
  expect(payments()).toEqual([1, 8, 0]);
});

test("an answer that does not fit leaves the question open, and costs nothing", async () => {
  const { agent, payments } = setUp();
  const paused = await runAgent(agent, "Bees", { answers: [{ copies: 0 }] });
  expect(paused).toMatchObject({ status: "input_required", question: expect.stringContaining("How many copies?") });
  expect(payments()).toEqual([1, 0, 0]);
});

test("a chapter that fails is tried again", async () => {
  const { agent, publisher, payments } = setUp();
  publisher.write.mockRejectedValueOnce(new Error("The model is busy."));
  expect(await runAgent(agent, "Bees", { answers: [{ copies: 50 }, true] })).toMatch("is placed");
  expect(payments()).toEqual([1, 9, 1]);
});
