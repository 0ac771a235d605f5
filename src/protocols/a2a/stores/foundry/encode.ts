// The messages of `lf.a2a.v1` as Python's protobuf writes them. The SDK's codec needs gRPC and drops nanoseconds.
import {
  type Artifact,
  type Message,
  type Part,
  roleFromJSON,
  type Task,
  type TaskStatus,
  taskStateFromJSON,
} from "@a2a-js/sdk";
import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { nanosecondsOf, splitSeconds } from "../timestamp.js";
import { writeMessage, writeString, writeUnlessEmpty, writeUnlessZero } from "./fields.js";
import { encodeStruct, writeValue } from "./struct.js";

export function encodeTask(task: Task): Uint8Array {
  const writer = new BinaryWriter();
  writeUnlessEmpty(writer, 1, task.id);
  writeUnlessEmpty(writer, 2, task.contextId);
  writeMessage(writer, 3, encodeStatus, task.status);
  for (const artifact of task.artifacts) writeMessage(writer, 4, encodeArtifact, artifact);
  for (const message of task.history) writeMessage(writer, 5, encodeMessage, message);
  writeMessage(writer, 6, encodeStruct, task.metadata);
  return writer.finish();
}

function encodeStatus(writer: BinaryWriter, status: TaskStatus): void {
  writeUnlessZero(writer, 1, taskStateFromJSON(status.state ?? 0));
  writeMessage(writer, 2, encodeMessage, status.message);
  writeMessage(writer, 3, encodeTimestamp, nanosecondsOf(status.timestamp));
}

function encodeTimestamp(writer: BinaryWriter, nanoseconds: bigint): void {
  const [seconds, rest] = splitSeconds(nanoseconds);
  writeUnlessZero(writer, 1, seconds);
  writeUnlessZero(writer, 2, rest);
}

function encodeMessage(writer: BinaryWriter, message: Message): void {
  writeUnlessEmpty(writer, 1, message.messageId);
  writeUnlessEmpty(writer, 2, message.contextId);
  writeUnlessEmpty(writer, 3, message.taskId);
  writeUnlessZero(writer, 4, roleFromJSON(message.role));
  for (const part of withWholeCharacters(message.parts)) writeMessage(writer, 5, encodePart, part);
  writeMessage(writer, 6, encodeStruct, message.metadata);
  for (const uri of message.extensions) writeString(writer, 7, uri);
  for (const id of message.referenceTaskIds) writeString(writer, 8, id);
}

function encodeArtifact(writer: BinaryWriter, artifact: Artifact): void {
  writeUnlessEmpty(writer, 1, artifact.artifactId);
  writeUnlessEmpty(writer, 2, artifact.name);
  writeUnlessEmpty(writer, 3, artifact.description);
  for (const part of withWholeCharacters(artifact.parts)) writeMessage(writer, 4, encodePart, part);
  writeMessage(writer, 5, encodeStruct, artifact.metadata);
  for (const uri of artifact.extensions) writeString(writer, 6, uri);
}

function encodePart(writer: BinaryWriter, { content, metadata, filename, mediaType }: Part): void {
  if (content?.$case === "text") writeString(writer, 1, content.value);
  if (content?.$case === "raw") writer.tag(2, WireType.LengthDelimited).bytes(content.value);
  if (content?.$case === "url") writeString(writer, 3, content.value);
  if (content?.$case === "data") writeValue(writer, 4, content.value);
  writeMessage(writer, 5, encodeStruct, metadata);
  writeUnlessEmpty(writer, 6, filename);
  writeUnlessEmpty(writer, 7, mediaType);
}

/** A chunk can end inside an emoji. UTF-8 cannot hold half of one, so that half moves on to the next part. */
function withWholeCharacters(parts: Part[]): Part[] {
  let half = "";
  return parts.map((part, index) => {
    if (part.content?.$case !== "text") return part;
    const text = half + part.content.value;
    const last = text.slice(-1);
    half = /[\ud800-\udbff]/.test(last) && parts[index + 1]?.content?.$case === "text" ? last : "";
    return { ...part, content: { $case: "text", value: half ? text.slice(0, -1) : text } };
  });
}
