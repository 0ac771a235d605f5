import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { looksSecret } from "./secrets.js";

// Made here, so that no scanner takes this file for a leak.
const random = (encoding) => createHash("sha256").update("made up").digest(encoding);
const reference = (inner) => `$\{${inner}}`;

test.each([
  ["DB_PASSWORD", "hunter2"],
  ["DB_PASSWORD", "<hunter2>"],
  ["OPENAI_API_KEY", "abcdefgh"],
  ["CLIENT_SECRET", "84120937"],
  ["clientSecret", "not-so-random"],
  ["SEARCH_KEY", random("hex")],
  ["ANYTHING", random("base64")],
  ["ANYTHING", `sk-${random("hex")}`],
  ["ANYTHING", `eyJ${random("base64url")}.${random("base64url")}.x`],
  ["STORAGE", `AccountName=a;AccountKey=${random("base64")}`],
  ["DATABASE_URL", "postgres://app:hunter2@db/app"],
  ["BLOB", `https://example.com/a?sv=1&sig=${random("hex")}`],
  ["API_TOKEN", reference("TOKEN:-a-default-token")],
])("%s=%s looks like a secret", (name, value) => expect(looksSecret(value, name)).toBe(true));

test.each([
  ["OPENAI_API_KEY", reference("OPENAI_API_KEY")],
  ["OPENAI_API_KEY", reference("{connections.openai.credentials.key}")],
  ["DATABASE_URL", `postgres://app:${reference("PASSWORD")}@db/app`],
  ["DATABASE_URL", `postgres://app:$${reference("{connections.db.credentials.key}")}@db/app`],
  ["STORAGE", `AccountName=a;AccountKey=${reference("KEY")};EndpointSuffix=core`],
  ["DB_PASSWORD", "@Microsoft.KeyVault(VaultName=v;SecretName=db)"],
  ["DB_PASSWORD", "/run/secrets/db"],
  ["CLIENT_SECRET", "https://vault.example.com/secrets/client"],
  ["CLIENT_SECRET_NAME", "client-secret-2"],
  ["KEY_VAULT_URL", "https://my-vault-01.example.com:443/"],
  ["MAX_TOKENS", "128000000"],
  ["MAX_TOKEN", "10000000"],
  ["STOP_TOKEN", "<|endoftext|>"],
  ["SECOND_PASS", "enabled"],
  ["PARTITION_KEY", "customerAccountId"],
  ["MODEL", "Phi4MiniInstructWithLongContextWindow128k"],
  ["MODEL", "sk-learn-gradient-boosting-classifier"],
  ["TENANT", "3f2504e0-4f89-41d3-9a0c-0305e82c3301"],
  ["REVISION", random("hex")],
])("%s=%s does not", (name, value) => expect(looksSecret(value, name)).toBe(false));
