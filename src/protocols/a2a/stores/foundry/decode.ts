import { Artifact, Message, Part, Task, TaskStatus } from "@a2a-js/sdk";
import { timestampOf } from "../timestamp.js";
import { readFields } from "./fields.js";
import { decodeStruct, decodeValue } from "./struct.js";

/** Throws for bytes that are not a Task. */
export function decodeTask(bytes: Uint8Array): Task {
  const task = Task.fromJSON({});
  readFields(bytes, {
    1: (field) => (task.id = field.string()),
    2: (field) => (task.contextId = field.string()),
    3: (field) => (task.status = decodeStatus(field.bytes())),
    4: (field) => task.artifacts.push(decodeArtifact(field.bytes())),
    5: (field) => task.history.push(decodeMessage(field.bytes())),
    6: (field) => (task.metadata = decodeStruct(field.bytes())),
  });
  return task;
}

function decodeStatus(bytes: Uint8Array): TaskStatus {
  const status = TaskStatus.fromJSON({});
  readFields(bytes, {
    1: (field) => (status.state = Number(field.integer())),
    2: (field) => (status.message = decodeMessage(field.bytes())),
    3: (field) => (status.timestamp = decodeTimestamp(field.bytes())),
  });
  return status;
}

function decodeTimestamp(bytes: Uint8Array): string {
  const time = { seconds: 0n, nanos: 0n };
  readFields(bytes, {
    1: (field) => (time.seconds = field.integer()),
    2: (field) => (time.nanos = field.integer()),
  });
  return timestampOf(time.seconds * 1_000_000_000n + time.nanos);
}

function decodeMessage(bytes: Uint8Array): Message {
  const message = Message.fromJSON({});
  readFields(bytes, {
    1: (field) => (message.messageId = field.string()),
    2: (field) => (message.contextId = field.string()),
    3: (field) => (message.taskId = field.string()),
    4: (field) => (message.role = Number(field.integer())),
    5: (field) => message.parts.push(decodePart(field.bytes())),
    6: (field) => (message.metadata = decodeStruct(field.bytes())),
    7: (field) => message.extensions.push(field.string()),
    8: (field) => message.referenceTaskIds.push(field.string()),
  });
  return message;
}

function decodeArtifact(bytes: Uint8Array): Artifact {
  const artifact = Artifact.fromJSON({});
  readFields(bytes, {
    1: (field) => (artifact.artifactId = field.string()),
    2: (field) => (artifact.name = field.string()),
    3: (field) => (artifact.description = field.string()),
    4: (field) => artifact.parts.push(decodePart(field.bytes())),
    5: (field) => (artifact.metadata = decodeStruct(field.bytes())),
    6: (field) => artifact.extensions.push(field.string()),
  });
  return artifact;
}

function decodePart(bytes: Uint8Array): Part {
  const part = Part.fromJSON({});
  readFields(bytes, {
    1: (field) => (part.content = { $case: "text", value: field.string() }),
    2: (field) => (part.content = { $case: "raw", value: Buffer.from(field.bytes()) }),
    3: (field) => (part.content = { $case: "url", value: field.string() }),
    4: (field) => (part.content = { $case: "data", value: decodeValue(field.bytes()) }),
    5: (field) => (part.metadata = decodeStruct(field.bytes())),
    6: (field) => (part.filename = field.string()),
    7: (field) => (part.mediaType = field.string()),
  });
  return part;
}
