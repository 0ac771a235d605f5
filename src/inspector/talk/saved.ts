// Conversations in the browser's IndexedDB. Each turn is a record of its own, so two tabs overwrite none of each other's.
import { createStore, promisifyRequest, values } from "idb-keyval";
import type { Conversation, Turn } from "./conversation.js";

const store = createStore("agent-host-inspector", "conversations");

export async function loadConversations(): Promise<Conversation[]> {
  const records = await values<Conversation | Turn>(store);
  // A cancel that was under way has ended with its page.
  const turns = records
    .flatMap((record) => ("sent" in record ? { ...record, isCanceling: false } : []))
    .sort((a, b) => a.sentAt - b.sentAt);
  return records
    .filter((record) => "draft" in record)
    .map((each) => ({ ...each, turns: turns.filter(({ conversationId }) => conversationId === each.id) }));
}

export function saveConversation(conversation: Conversation): Promise<void> {
  return write((records) => records.put({ ...conversation, turns: [] }, conversation.id));
}

export function saveTurn(turn: Turn): Promise<void> {
  return write((records) => records.put(turn, turn.id));
}

export function deleteConversation(conversation: Conversation): Promise<void> {
  return write((records) => {
    for (const { id } of [conversation, ...conversation.turns]) records.delete(id);
  });
}

/** It commits at once, because a reload would abort a transaction that is still open. */
function write(change: (records: IDBObjectStore) => void): Promise<void> {
  return store("readwrite", (records) => {
    change(records);
    records.transaction.commit();
    return promisifyRequest(records.transaction);
  });
}
